"""Servers are shared by a worker's tests. Each test gets an empty store, and leaves the server running."""

import pytest
from servers import PgBouncer, Postgres, Proxy, Redis

from fourstate.stores import open_store


@pytest.fixture(scope="session")
def postgres():
    with Postgres(synchronous_commit="off") as server:  # a default that would lose commits, if it were followed
        yield server


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with PgBouncer(postgres) as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=["postgres", "redis"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def url(server):
    return server.empty_store()


@pytest.fixture
def proxy(server):
    with Proxy(server) as made:
        yield made


@pytest.fixture(params=["file", "postgres", "pgbouncer", "redis"])
def address(request, tmp_path):
    return str(tmp_path / "store") if request.param == "file" else request.getfixturevalue(request.param).empty_store()


@pytest.fixture
def opened():
    """Opens stores, and closes them after the test."""
    stores = []
    yield lambda address: stores.append(open_store(address)) or stores[-1]
    for store in stores:
        store.close()

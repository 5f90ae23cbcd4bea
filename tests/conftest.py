import pytest
from harness import Shell
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _private_state(tmp_path_factory, monkeypatch):
    """No test sees the notes or the store of whoever runs the tests."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    for name in ("FOURSTATE_STORE", "FOURSTATE_HOST", "FOURSTATE_LEASE", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def shell(tmp_path):
    with Shell(tmp_path) as made:
        yield made

import pytest

from fourstate.core.spelling import as_flags


@pytest.fixture(autouse=True)
def _as_the_command_words_it():
    token = as_flags.set(True)
    yield
    as_flags.reset(token)

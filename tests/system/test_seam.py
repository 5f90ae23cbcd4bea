"""ruff keeps platform calls in system/. This keeps the engine from going round the host that it is given."""

import re
from pathlib import Path

import fourstate.engine


def test_the_engine_asks_its_journals_host_for_the_time():
    own_clock = re.compile(r"\btime\.(time|monotonic|sleep)\b|system\.host import .*\bclock\b")
    modules = list(Path(fourstate.engine.__file__).parent.rglob("*.py"))
    assert len(modules) > 20
    assert [module.name for module in modules if own_clock.search(module.read_text())] == []

"""What a plain run loads. Each module slows every start, so one that few runs need is imported where it is used."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

SLOW_TO_IMPORT = r"(?m)^(?:import|from) (dataclasses|hashlib|json|pathlib|random|shutil|sqlite3|tempfile|urllib)\b"
RUNS = {
    "command": (["-m", "fourstate", "run", "list.txt", "-j", "2", "--", "true"], 165),
    "library": (["-c", "import fourstate; fourstate.Batch('b').map(str, range(3), jobs=2)"], 140),
}


@pytest.mark.parametrize(("arguments", "most"), RUNS.values(), ids=RUNS)
def test_a_plain_run_loads_only_what_it_needs(shell, arguments, most):
    shell.write_list("abc")
    command = [sys.executable, "-X", "importtime", *arguments]
    done = subprocess.run(
        command, cwd=shell.folder, env=shell.environment(), capture_output=True, text=True, check=True
    )
    ours = re.findall(r"\| +(fourstate[\w.]*)\n", done.stderr)
    assert "fourstate.core.scheduling.scheduler" in ours
    assert len(ours) <= most
    assert "difflib" not in done.stderr  # click loads it to look for a misspelt flag
    slow = {name: re.findall(SLOW_TO_IMPORT, Path(find_spec(name).origin).read_text()) for name in ours}
    assert {name: found for name, found in slow.items() if found} == {}

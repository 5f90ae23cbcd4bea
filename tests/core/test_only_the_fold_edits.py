"""Nothing but the ledger's own methods changes it, so a live run and a replay cannot come apart."""

import ast
import re
from pathlib import Path

import pytest

import fourstate

SOURCE = Path(fourstate.__file__).parent
MUTATORS = re.compile(r"add|append|clear|discard|extend|insert|pop|popitem|remove|setdefault|sort|\w*update")


def is_in_ledger(node, aliases):
    if isinstance(node, ast.Subscript):
        return is_in_ledger(node.value, aliases)
    if isinstance(node, ast.Attribute):
        return ast.unparse(node.value).endswith("ledger") or is_in_ledger(node.value, aliases)
    return isinstance(node, ast.Name) and node.id in aliases


def edits(source):
    for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        copies = [node for node in nodes if isinstance(node, ast.Assign) and is_in_ledger(node.value, ())]
        aliases = {ast.unparse(node.targets[0]) for node in copies}
        for node in nodes:
            if isinstance(node, ast.Attribute | ast.Subscript) and is_in_ledger(node, aliases):
                calls_mutator = isinstance(node, ast.Attribute) and MUTATORS.fullmatch(node.attr)
                if calls_mutator or not isinstance(node.ctx, ast.Load):
                    yield ast.unparse(node)


@pytest.mark.parametrize(
    "edit", ["ledger.pause = None", "del self._ledger.running[id]", "tasks = run.ledger.tasks; tasks.pop(id)"]
)
def test_an_edit_is_found(edit):
    assert list(edits(f"def f(): {edit}"))


def test_no_module_edits_the_ledger():
    texts = {path: path.read_text() for path in SOURCE.rglob("*.py") if path != SOURCE / "core" / "ledger.py"}
    assert [(path.name, edit) for path, text in texts.items() if "ledger" in text for edit in edits(text)] == []


def test_few_modules_go_round_the_fold():
    """No runner decides from what these leave. docs/architecture.md says why each is there."""
    callers = {
        (method, path.name)
        for path in SOURCE.rglob("*.py")
        for method in re.findall(r"ledger\.(abridge|extend_list|suppose|retract)\(", path.read_text())
    }
    assert callers == {
        ("abridge", "brief_failures.py"),
        ("extend_list", "outline.py"),
        ("extend_list", "rebuilding.py"),
        ("suppose", "snapshot.py"),
        ("retract", "snapshot.py"),
    }

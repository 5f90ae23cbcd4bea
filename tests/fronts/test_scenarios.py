"""One table of scenarios, which must come out the same through every front."""

from typing import NamedTuple

import pytest

S, F, I, N = "succeeded", "failed", "interrupted", "no trace"  # noqa: E741


class Step(NamedTuple):
    """One call. Each letter of `items` is a task."""

    code: int
    items: str = "abc"
    options: dict = {}  # noqa: RUF012
    files: tuple = ()  # made before the call, and removed after it
    retry: str | None = None
    resolve: tuple | None = None
    do: str = ""  # another operation, and the ids that it is given
    dry_run: bool = False  # only a command has one
    exported: str = ""  # part of the table
    says: str = ""  # as typed, whatever the front
    names: tuple = ()  # an option, and perhaps a value, which the message spells in the front's own way


class Scenario(NamedTuple):
    steps: list[Step]
    acted: str
    states: list[str] | None


SCENARIOS = {
    "a second run repeats nothing": Scenario([Step(0), Step(0)], "abc", [S, S, S]),
    "a failure stays until it is retried": Scenario(
        [Step(1, files=("fail-b",)), Step(1), Step(0, retry="")], "abcb", [S, S, S]
    ),
    "retry runs only the tasks that it names": Scenario(
        [Step(1, files=("fail-a", "fail-b")), Step(1, retry="b")], "abcb", [F, S, S]
    ),
    "retry refuses a task that did not fail": Scenario([Step(0), Step(2, retry="a")], "abc", [S, S, S]),
    "retry takes nothing off the list": Scenario(
        [Step(1, "ab", files=("fail-a", "fail-b")), Step(1, "a", retry="a")], "aba", [S, F]
    ),
    "an interrupted task is held": Scenario([Step(3, files=("cut-b",)), Step(3)], "abc", [S, I, S]),
    "a person clears it": Scenario(
        [Step(3, files=("cut-b",)), Step(0, resolve=("b", "rerun")), Step(0)], "abcb", [S, S, S]
    ),
    "an inspection settles or clears it": Scenario(
        [Step(3, files=("cut-a", "cut-b")), Step(0, options={"inspect": True}, files=("done-a",))], "abcb", [S, S, S]
    ),
    "an inspection has a time limit": Scenario(
        [Step(3, files=("cut-a",)), Step(3, options={"inspect": True, "inspect_timeout": "0.2s"}, files=("slow-a",))],
        "abc",
        [I, S, S],
    ),
    "idempotent tasks are repeated": Scenario(
        [Step(3, files=("cut-b",)), Step(0, options={"idempotent": True})], "abcb", [S, S, S]
    ),
    "a timeout interrupts": Scenario([Step(3, "a", {"timeout": "0.5s"}, ("hang-a",))], "a", [I]),
    "a cap pauses later runs too": Scenario([Step(75, files=("cap-a",)), Step(75)], "a", [I, N, N]),
    "a dry run heeds a pause": Scenario(
        [Step(75, files=("cap-a",)), Step(0, dry_run=True, says="0 tasks would run")], "a", None
    ),
    "a pause can be lifted": Scenario([Step(75, files=("cap-a",)), Step(3, options={"now": True})], "abc", [I, S, S]),
    "max_tasks counts starts": Scenario([Step(75, options={"max_tasks": 1})], "a", [S, N, N]),
    "alike failures halt": Scenario([Step(75, options={"halt_after": 2}, files=("fail-a", "fail-b"))], "ab", [F, F, N]),
    "opposed options are refused": Scenario(
        [Step(2, options={"keep_going": True, "halt_after": 2}, names=("keep_going",))], "", None
    ),
    "a bad value is refused": Scenario(
        [Step(2, options={"timeout": "soon"}, says="timeout cannot be 'soon'")], "", None
    ),
    "jobs may be a share of the cores": Scenario([Step(0, "a", {"jobs": "50%"})], "a", [S]),
    "another log that is missing is refused": Scenario([Step(2, options={"also": "gone"}, names=("also",))], "", None),
    "identical items are asked about": Scenario([Step(2, "aa", names=("duplicates", "once"))], "", None),
    "new starts afresh": Scenario([Step(0, "a"), Step(0, "a", {"new": True})], "aa", None),
    "a task's own words are quoted as they are": Scenario(
        [Step(1, "a", files=("fail-a",), says="it's --new or --wait")], "a", [F]
    ),
    "a task is shown, exported, and not stopped once it is over": Scenario(
        [
            Step(1, "a", files=("fail-a",)),
            Step(0, do="show a", says="it's --new or --wait"),
            Step(0, do="export", exported="failed"),
            Step(0, do="stop a"),
            Step(2, do="stop z", says="no task 'z'"),
        ],
        "a",
        [F],
    ),
    "a forgotten batch runs again": Scenario([Step(0, "a"), Step(0, do="forget"), Step(0, "a")], "aa", None),
    "what is added and removed stays so": Scenario(
        [
            Step(75, "ab", {"max_tasks": 1}),
            Step(2, do="remove a", says="has started already"),
            Step(0, do="remove b"),
            Step(0, do="add c"),
            Step(0, "ab"),
        ],
        "ac",
        None,
    ),
    "a person's pause holds until it is lifted": Scenario(
        [Step(0, "a"), Step(0, do="pause"), Step(75, "ab"), Step(0, do="unpause"), Step(0, "ab")], "ab", None
    ),
    # These tasks report no cost, so a budget lets only one of them start.
    "a budget holds, for a joiner too, until it is set off": Scenario(
        [
            Step(75, options={"budget": 1}),
            Step(75, says="The batch keeps its"),
            Step(75, options={"join": True}),
            Step(0, do="set", options={"budget": False, "jobs": "0.01%"}),
            Step(0),
        ],
        "abc",
        None,
    ),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(front, name):
    scenario = SCENARIOS[name]
    for step in scenario.steps:
        files = [front.shell.write(file, "it's --new or --wait") for file in step.files]
        if step.dry_run and not front.runs_a_command:
            continue
        if step.dry_run:
            seen = front.dry_run()
        elif step.do:
            verb, *ids = step.do.split()
            seen = front.do(verb, ids, step.options)
        elif step.retry is not None:
            seen = front.retry(list(step.items), list(step.retry) or None)
        elif step.resolve:
            seen = front.resolve(*step.resolve)
        else:
            seen = front.run(list(step.items), **step.options)
        assert seen.code == step.code, seen.said
        assert step.says in seen.said
        assert step.exported in "".join(front.shell.lines("table.csv"))
        if step.names:
            assert front.spelled(*step.names) in seen.said
        for file in files:
            file.unlink()
    assert "".join(front.acted()) == scenario.acted
    if scenario.states:
        assert list(front.states().values()) == scenario.states

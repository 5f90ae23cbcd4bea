"""A task that was cut off goes on in its own conversation, or is held. It never starts again unasked."""

import os
import signal
import threading
import time
from pathlib import Path

import pytest
from agents.bench import task_of
from agents.replies import Drop, Refuse, Say, Shell
from harness import is_gone, kill, until

import fourstate


def edit_then(*later):
    """A model that makes one edit, and then gives the `later` replies. The last is repeated."""
    waiting = list(later)

    def model(conversation):
        if not conversation.calls:
            return Shell(f"echo one >> {task_of(conversation)}.txt")
        return waiting.pop(0) if len(waiting) > 1 else waiting[0]

    return model


@pytest.mark.each_client
def test_a_conversation_that_is_gone_is_held(agents):
    agents.api.model = edit_then(Refuse(429, resets_at=time.time() + 3600), Say("Done."))
    agents.write_prompts("a")
    agents.run(code=75)
    agents.forget_conversations()
    asked = len(agents.api.bill.served)
    agents("resume", "--now", "--continue", code=None)
    row = agents.rows()["a"]
    assert (row["state"], row["cause"], row["held"]) == ("interrupted", "conversation gone", True)
    assert len(agents.api.bill.served) == asked


def test_the_probe_after_a_pause_is_the_continuation_and_a_rerun_starts_clean(agents):
    cap = Refuse(429, resets_at=time.time() + 3600)
    agents.api.model = edit_then(cap, cap, cap, Say("Done."))
    agents.write_prompts("a", "b")
    agents.run(code=75)
    for _ in range(2):
        agents("resume", "--now", code=75)
    assert agents.states() == {"a": "interrupted", "b": "no trace"}
    assert "no tool call was open" in agents("show", "a").stdout
    assert "You were cut off" in agents.requests_of("a")[-1].conversation.said[-1]
    agents("resolve", "a", "--as", "rerun")
    agents("resume", "--now")
    assert [len(served.conversation.calls) for served in agents.requests_of("a")[-2:]] == [0, 1]
    assert agents.files_on("a") == {"a.txt": "one"}


def test_an_outage_pauses_the_batch_and_uses_up_no_task(agents):
    agents.api.model = edit_then(Refuse(500), Refuse(500), Say("Done."))
    agents.write_prompts("a", "b")
    agents.run()
    assert [task_of(served.conversation) for served in agents.api.bill.served] == ["a"] * 4 + ["b"] * 2
    assert agents.files_on("a") == {"a.txt": "one"}


def test_an_agent_that_outlives_its_runner_is_not_asked_again(agents):
    may_answer = threading.Event()
    is_asked = threading.Event()

    def model(conversation):
        if not conversation.calls:
            is_asked.set()
            may_answer.wait()
            return Shell("echo one >> a.txt")
        return Say("Done.")

    agents.api.model = model
    agents.write_prompts("a")
    run = agents.start(*agents.command("--then", "make test"))
    assert is_asked.wait(60)
    orphans = run.runner.children(recursive=True)
    kill(run.runner, run.process)
    assert agents.states() == {"a": "running"}
    assert "The next run records" in agents("status", code=None).stdout
    may_answer.set()
    until(lambda: all(map(is_gone, orphans)) and agents.states() == {"a": "interrupted"})
    assert agents.spent()["input_tokens"] == agents.api.bill.input_tokens, "it counts before any run has read it"
    assert agents("resume").stdout == "Done.\n"
    assert len(agents.api.bill.served) == 2
    assert agents.files_on("a") == {"a.txt": "one"}
    assert agents.spent()["input_tokens"] == agents.api.bill.input_tokens


def test_a_stopped_task_is_held_until_a_person_lets_it_go_on(agents):
    agents.api.model = edit_then(Shell("touch began; sleep 600"), Say("Done."))
    agents.write_prompts("a")
    run = agents.start(*agents.command("--no-worktree"))
    until((agents.folder / "began").exists)
    agents("stop", "a")
    run.wait()
    shown = agents("show", "a").stdout
    assert "--as continue" in shown
    if agents.client != "opencode":  # it names a call only once that is over
        assert "Open when it was cut off" in shown and "sleep 600" in shown
    agents("resolve", "a", "--as", "continue")
    agents("resume")
    assert agents.lines("a.txt") == ["one"]
    assert "Check before you repeat it" in agents.requests_of("a")[-1].conversation.said[-1]


@pytest.mark.not_for("opencode")  # it tries again by itself
def test_a_task_whose_stream_keeps_dropping_ends_up_with_a_person(agents):
    def model(conversation):
        runs = sum("cut off" in text for text in conversation.said) + 1
        return Shell("true") if len(conversation.calls) < runs else Drop()

    agents.api.model = model
    agents.write_prompts("a")
    agents.run(code=None)
    row = agents.rows()["a"]
    assert (row["cause"], row["next"], row["attempts"]) == ("lost connection", "person", 3)


def checks_of(agents, id):
    return sum(event["type"] == "result" and event.get("step") == 2 for event in agents.shown(id)["history"])


def test_a_failure_of_the_agent_itself_uses_up_no_fix(agents):
    def model(_):
        return Refuse(400, message="Bad request") if agents.rows()["stuck"]["attempts"] == 1 else Say("Done.")

    agents.api.model = model
    agents.write_prompts("stuck")
    agents.run("--then", "false", "--fix", "1", "--retries", "1", code=1)
    assert checks_of(agents, "stuck") == 2
    agents("retry", code=1)
    assert checks_of(agents, "stuck") == 4


def test_fix_and_say_go_to_the_same_conversation(agents):
    def model(conversation):
        requests = [text for text in conversation.said if "This " in text[:5] or text.startswith("Please")]
        if len(conversation.calls) >= len(requests):
            return Say(f"Answer {len(requests)}.")
        if requests[-1].startswith("Please"):
            return Shell("test ! -e broken || rm broken; echo more >> more.txt")
        if "the file named broken is there" in requests[-1]:
            return Shell("rm broken" if task_of(conversation) == "mends" else "true")
        return Shell("touch broken; echo one >> first.txt")

    agents.api.model = model
    agents.write_prompts("mends", "stuck")
    agents.run("--then", "make test", "--fix", "2", "-j", "2", code=1)
    # Checks are counted, and not attempts: a real client may also fail to start once.
    assert {id: (row["state"], checks_of(agents, id)) for id, row in agents.rows().items()} == {
        "mends": ("succeeded", 2),
        "stuck": ("failed", 3),
    }
    agents("retry", "stuck", "--say", "Please remove it.")
    assert "To have the agents go on" in agents("review", input="f\nPlease add more.\nq\n").stderr
    agents("resume")
    agents("retry", "mends", "--say", "Please add yet more.")
    assert agents.files_on("mends") == {"first.txt": "one", "more.txt": "more\nmore"}
    assert agents.files_on("stuck") == {"first.txt": "one", "more.txt": "more"}
    assert agents("output").stdout == "Answer 4.\nAnswer 4.\n"
    assert agents.spent()["input_tokens"] == agents.api.bill.input_tokens


def test_the_library_runs_agents_too(agents, monkeypatch):
    monkeypatch.chdir(agents.folder)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in agents.environment().items():
        monkeypatch.setenv(name, value)
    agents.api.model = edit_then(Say("Done."), Say("Done again."))
    batch = fourstate.Batch("prompts")
    report = batch.run([], ["a"], agent=agents.client, prompt="This is task {}.", progress=False)
    assert list(report.values()) == ["Done.\n"]
    batch.resolve("a", "continue", say="Once more.")
    report = batch.run([], ["a"], agent=agents.client, prompt="This is task {}.", progress=False)
    assert list(report.values()) == ["Done again.\n"]
    assert agents.files_on("a") == {"a.txt": "one"}


def test_a_file_added_by_hand_reaches_the_branch_and_a_checkers_does_not(agents):
    agents.api.model = edit_then(Say("Done."))
    agents.write_prompts("a")
    agents.run("--then", "touch report; test -e helper", code=1)
    Path(agents.shown("a")["worktree"]["tree"], "helper").write_text("mine")
    agents("retry")
    assert agents.files_on("a") == {"a.txt": "one", "helper": "mine"}


def test_a_follow_up_that_is_refused_or_fails_costs_none_of_the_earlier_work(agents):
    too_large = Refuse(400, message="The image is too large")
    agents.api.model = edit_then(Say("Done."))
    agents.write_prompts("a")
    agents.run()
    agents.repo.git("switch", "fourstate/prompts/a")
    assert "is checked out" in agents("retry", "a", "--say", "Never said.", code=2).stderr
    agents.repo.git("switch", "main")
    assert agents.states() == {"a": "succeeded"}

    agents.api.model = lambda _: too_large
    agents("retry", "a", "--say", "Add a picture.", code=1)
    assert "will continue" not in agents("retry", "a", "--say", "Add a test.", code=1).stderr
    agents.api.model = lambda _: Say("Added.")
    agents("retry")
    assert agents.requests_of("a")[-1].conversation.said[-1] == "Add a test."
    assert agents.files_on("a") == {"a.txt": "one"}


def waits_after_an_edit(is_thinking, may_answer):
    def model(conversation):
        if not conversation.calls:
            return Shell("echo one >> a.txt")
        is_thinking.set()
        may_answer.wait()
        return Say("Done.")

    return model


def test_the_same_run_waits_for_an_agent_that_outlived_its_runner_and_checks_its_work(agents):
    is_thinking = threading.Event()
    may_answer = threading.Event()
    agents.api.model = waits_after_an_edit(is_thinking, may_answer)
    agents.write_prompts("a")
    command = agents.command("--then", "make test")
    first = agents.start(*command)
    assert is_thinking.wait(60)
    kill(first.runner, first.process)
    second = agents.start(*command)
    until(lambda: "Still running from an earlier run" in second.stderr)
    may_answer.set()
    assert second.wait() == 0
    assert (agents.spent()["input_tokens"], agents.spent()["unpriced"]) == (agents.api.bill.input_tokens, 0)


@pytest.mark.not_for("gemini", "opencode")  # their events cannot show that no call was open
def test_after_ctrl_c_twice_the_same_run_continues_and_the_total_is_not_called_whole(agents):
    is_thinking = threading.Event()
    may_answer = threading.Event()
    agents.api.model = waits_after_an_edit(is_thinking, may_answer)
    agents.write_prompts("a")
    run = agents.start(*agents.command())
    assert is_thinking.wait(60)
    run.process.send_signal(signal.SIGINT)
    until(lambda: "Ctrl-C again" in run.stderr)
    run.process.send_signal(signal.SIGINT)
    run.wait()
    may_answer.set()
    assert "Spent: at least $" in agents.run().stderr
    assert agents.files_on("a") == {"a.txt": "one"}


def test_work_that_git_ignores_is_named_and_is_there_for_a_follow_up(agents):
    replies = [Shell("echo found > .started-report"), Say("Done."), Shell("cat .started-report > copy"), Say("Done.")]
    agents.api.model = lambda _: replies.pop(0)
    agents.write_prompts("a")
    assert "only files that git ignores, such as .started-report" in agents.run().stderr
    assert ".started-report" in agents("diff", "a").stderr
    assert ".started-report" in agents("merge", "a").stdout
    agents("retry", "a", "--say", "Copy it.")
    assert agents.files_on("a") == {"copy": "found"}

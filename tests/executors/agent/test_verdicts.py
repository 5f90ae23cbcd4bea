"""An agent's state comes from its events, whatever its exit code."""

import json
import signal
from pathlib import Path

import pytest
from agents.bench import task_of
from agents.replies import Refuse, Say, Shell, Write
from harness import until


@pytest.mark.each_client
def test_answers_denials_and_errors(agents):
    forbidden = Write(str(agents.outside / "forbidden.txt"), "x")
    replies = {
        "edits": [Shell("echo x > new.txt"), Say("I made new.txt.\nThat is all.")],
        "talks": [Say("Nothing needs doing.")],
        "denied": [forbidden, Say("Done!")],
        "partly": [Shell("echo x > new.txt"), forbidden, Say("Mostly done.")],
        "refused": [Refuse(400, message="The image is too large")],
    }
    agents.api.model = lambda conversation: replies[task_of(conversation)][len(conversation.calls)]
    agents.write_prompts(*replies, text="--This is task {}. " + "Go on. " * 30_000)
    done = agents.run("-j", "3", code=1)

    rows = agents.rows()
    assert {id: row["state"] for id, row in rows.items()} == {
        "edits": "succeeded",
        "talks": "succeeded",
        "denied": "failed",
        "partly": "failed" if agents.client == "opencode" else "succeeded",  # it gives up at a denial
        "refused": "failed",
    }
    assert "denied" in rows["denied"]["detail"]
    assert "The image is too large" in rows["refused"]["detail"] and "{" not in rows["refused"]["detail"]
    assert "Task talks changed nothing." in done.stderr
    assert len(agents.requests_of("talks")[0].conversation.said[-1]) > 200_000
    assert agents("output", "edits").stdout == "I made new.txt.\nThat is all.\n"
    shown = agents("show", "partly").stdout
    assert "echo x > new.txt" in shown and "Denied: " in shown and '"type"' not in shown
    conversation = agents.shown("edits")["conversation"]
    assert conversation["changed"] and conversation["id"] in Path(conversation["events"]).read_text()


@pytest.mark.each_client
def test_activity_is_shown_as_it_comes_and_an_outside_term_is_held(agents):
    replies = [Shell("echo x > first.txt"), Shell("touch began; sleep 600")]
    agents.api.model = lambda conversation: replies[len(conversation.calls)]
    agents.write_prompts("a")
    run = agents.start(*agents.command("--no-worktree"))
    until((agents.folder / "began").exists)
    follower = agents.start("output", "a", "--follow")
    until(lambda: "first.txt" in follower.stdout)
    assert '"type"' not in follower.stdout
    facts = [record["data"] for record in agents.records("prompts") if record.get("kind") == "conversation"]
    assert facts[-1]["id"], "the id is in the log while the agent runs"

    for process in run.runner.children(recursive=True):
        process.send_signal(signal.SIGTERM)
    run.wait()
    follower.wait()
    row = agents.rows()["a"]
    assert (row["state"], row["cause"], row["held"]) == ("interrupted", "signal", True)


@pytest.mark.each_client
def test_a_client_typed_with_its_events_flag_gets_the_same_verdicts(agents):
    typed = {
        "claude": "claude -p --output-format stream-json --verbose",
        "codex": "codex exec --json",
        "gemini": "gemini -o stream-json --skip-trust",
        "opencode": "opencode run --format json",
    }
    replies = {"talks": [Say("Hello.")], "denied": [Write(str(agents.outside / "forbidden.txt"), "x"), Say("Done!")]}
    agents.api.model = lambda conversation: replies[task_of(conversation)][len(conversation.calls)]
    agents.write_prompts(*replies)
    done = agents("run", "prompts.csv", "--stdin", "{prompt}", "--", *typed[agents.client].split(), code=1)
    assert done.stderr.count(f"--agent {agents.client}") == 1
    assert agents.states() == {"talks": "succeeded", "denied": "failed"}
    assert all(map(json.loads, agents("output", "talks").stdout.splitlines()))
    assert agents.spent()["input_tokens"] == agents.api.bill.input_tokens


def test_what_cannot_work_is_refused_before_anything_starts(agents):
    agents.write("topics.csv", "id,topic\n1,caching\n")
    agents.write_prompts("a")
    run = agents.command()
    refusals = {
        "no column named prompt": ("run", "topics.csv", "--id", "id", "--agent", agents.client),
        "takes no script": (*run, "-c", "true"),
        "asked twice": (*run, "--", agents.client, "{prompt}"),
        "Give one with --then": (*run, "--fix", "2"),
        "needs --agent": ("run", "prompts.csv", "--prompt", "{prompt}", "--", "cat"),
    }
    for words, arguments in refusals.items():
        assert words in agents(*arguments, code=2).stderr
    assert agents.api.bill.served == []


def test_a_follow_up_is_judged_by_what_it_changed_itself(agents):
    forbidden = Write(str(agents.outside / "forbidden.txt"), "x")
    replies = [
        Shell("touch work"),
        Say("Done."),
        Say("All is well."),
        Shell("touch .started-x"),
        forbidden,
        Say("Done."),
    ]
    agents.api.model = lambda conversation: replies.pop(0)
    agents.write_prompts("a")
    agents.run()
    assert "Task a changed nothing more." in agents("retry", "a", "--say", "Check it.").stderr
    assert "It changed nothing" not in agents("show", "a").stdout
    assert "denied" in agents("retry", "a", "--say", "Add more.", code=1).stderr


@pytest.mark.parametrize(("turns", "tokens", "state"), [(1, 0, "failed"), (3, 2000, "interrupted")])
def test_a_typed_clients_server_error_is_in_doubt_only_once_work_began(shell, turns, tokens, state):
    result = {"type": "result", "subtype": "success", "is_error": True, "api_error_status": 500, "num_turns": turns}
    result |= {"result": "API Error: 500 Internal server error", "usage": {"input_tokens": tokens}}
    shell.write("claude", f"#!/bin/sh\necho '{json.dumps(result)}'\n").chmod(0o755)
    shell.write_list(["a"])
    shell("run", "list.txt", "--", "./claude", "-p", "{}", "--output-format", "json", code=None)
    assert shell.states() == {"a": state}


def test_the_agents_git_does_not_see_what_setup_made(agents):
    look = Shell("git --no-optional-locks status --porcelain > seen.txt")
    agents.api.model = lambda conversation: Say("Done.") if conversation.calls else look
    agents.write_prompts("a")
    agents.run("--setup", "echo SECRET=1 > .env")
    assert agents.files_on("a") == {"seen.txt": "?? seen.txt"}

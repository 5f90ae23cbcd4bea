"""Old work never passes for new: steps, scripts, variables, listed files and copies."""

import os
import shutil
import time
from pathlib import Path

import pytest

from fourstate.core.records import Work
from fourstate.engine.file_stamps import look_at
from fourstate.executors.command.reads import WorkReads

LINT = "echo lint >> acted; [ ! -e fail-lint ]"
PUBLISH = (
    "echo publish >> acted; echo published; [ ! -e fail-publish ] && [ ! -e cut-publish ] || exit $(cat *-publish)"
)
VERIFY = 'echo verify $(cat "$FOURSTATE_PREVIOUS") >> acted; [ ! -e fail-verify ]'
RUN = ("run", "list.txt", "--", "sh", "task.sh")


def with_steps(shell, *steps, options=(), code=0):
    shell.write_list("a")
    then = [word for step in steps for word in ("--then", step)]
    return shell("run", "list.txt", *options, *then, "--", "true", code=code)


def test_an_inserted_step_runs_and_those_that_were_passed_do_not(shell):
    shell.write("fail-verify")
    with_steps(shell, PUBLISH, VERIFY, code=1)
    shell.remove("fail-verify")
    with_steps(shell, LINT, PUBLISH, VERIFY, options=["--retry-failed"])
    assert shell.lines() == ["publish", "verify published", "lint", "verify published"]


def test_a_removed_step_does_not_take_the_next_one_with_it(shell):
    shell.write("fail-publish", "1")
    with_steps(shell, LINT, PUBLISH, code=1)
    shell.remove("fail-publish")
    with_steps(shell, PUBLISH, code=1)
    shell("retry")
    assert shell.lines() == ["lint", "publish", "publish"]


def test_a_task_goes_on_when_the_step_that_it_failed_in_is_removed(shell):
    shell.write("fail-lint")
    with_steps(shell, LINT, PUBLISH, code=1)
    with_steps(shell, PUBLISH)
    assert shell.lines() == ["lint", "publish"]


def test_a_success_owes_only_the_inserted_step(shell):
    with_steps(shell, PUBLISH)
    assert "Step 2 has changed" in with_steps(shell, LINT, PUBLISH).stderr
    with_steps(shell, LINT, PUBLISH, options=["--changed", "rerun"])
    assert shell.lines() == ["publish", "lint"]


def test_a_verdict_is_about_the_step_that_was_cut_off_wherever_it_has_moved(shell):
    shell.write("cut-publish", "137")
    with_steps(shell, PUBLISH, code=3)
    assert "now gone" in with_steps(shell, code=2).stderr
    with_steps(shell, LINT, PUBLISH, code=3)
    shell("resolve", "a", "--as", "succeeded")
    shell("resume")
    assert shell.lines() == ["publish", "lint"]


def test_an_edited_script_stops_a_run_and_is_named_by_resume(shell):
    shell.write_list("abc")
    shell("run", "--max-tasks", "1", *RUN[1:], code=75)
    shell.write("task.sh", 'echo "new $1" >> acted')
    assert "task.sh was edited" in shell(*RUN, code=2).stderr
    assert "task.sh was edited" in shell("resume").stderr
    shell("run", "--changed", "rerun", *RUN[1:])
    assert shell.lines() == ["a", "new b", "new c", "new a"]


def test_a_variable_is_part_of_the_work_but_a_key_may_be_rotated(shell):
    shell.write("task.sh", 'echo "$MODEL ${API_KEY:0:0}" > /dev/null')
    run = ("run", "list.txt", "--", "bash", "task.sh")
    shell.write_list("a")
    shell.env = {"MODEL": "the-small-one", "API_KEY": "first"}
    shell(*run)
    shell.env["API_KEY"] = "second"
    shell(*run)
    shell.env["MODEL"] = "the-large-one"
    assert "$MODEL has another value" in shell(*run, code=2).stderr
    shell.env = {"MODEL": "the-small-one"}
    assert "$API_KEY" in shell("resume", code=2).stderr
    assert "small" not in shell.log().read_text()


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("python3 job.py {} >> out.sh", {"job.py", "prompts.py", "$REGION"}),
        ("./outer {} | tee -a out.sh", {"./outer", "job.py", "prompts.py", "$REGION"}),
        ("python3 -m job", {"job", "prompts.py", "$REGION"}),
        ("cat data.txt $HOME/$NAME > $TMPDIR/x", {"$NAME"}),
        ("jq . data.txt $NAME", {"$NAME"}),
        ("cd tools && ./inner {}", {"./inner", "/lib.sh", "$HOST"}),
        ("NAME=x; for i in 1; do echo $NAME $i; done\nMODEL=${MODEL:-small}", {"$MODEL"}),
        (". ./.env; echo $URL $TEMP $SSH_HOST $SSH_TTY", {"./.env", "$TEMP", "$SSH_HOST"}),
    ],
)
def test_what_a_step_reads(shell, monkeypatch, script, names):
    monkeypatch.chdir(shell.folder)
    shell.write("job.py", "import json, prompts")
    shell.write("prompts.py", "import os; os.environ.get('REGION')")
    shell.write("outer", "#!/bin/sh\n# see out.sh\nexec python3 job.py")
    shell.write("out.sh")
    shell.write("data.txt")
    shell.write("tools/inner", '#!/bin/sh\n. "$(dirname "$0")/lib.sh"')
    shell.write("tools/lib.sh", "curl $HOST")
    shell.write(".env", "URL=x")
    assert set(WorkReads(Work(script=script)).by_step()[0]) == names


def test_a_key_may_be_rotated_in_a_sourced_file(shell, monkeypatch):
    monkeypatch.chdir(shell.folder)

    def reads(settings):
        shell.write(".env", settings)
        return WorkReads(Work(script="source .env; ask {}")).by_step()

    assert reads("DB_PASS=old\nMODEL=a") == reads("DB_PASS=new\nMODEL=a") != reads("DB_PASS=new\nMODEL=b")


def test_a_list_of_the_same_name_from_another_folder_is_a_change(shell):
    shell.write_list("ab", "jan/list.txt")
    shell.write_list("bc", "feb/list.txt")
    shell("run", "jan/list.txt", *RUN[2:])
    assert "jan/list.txt" in shell("run", "feb/list.txt", *RUN[2:], code=2).stderr
    shell("run", "feb/list.txt", "--changed", "rerun", *RUN[2:])
    shell("run", "feb/list.txt", *RUN[2:])
    assert shell.lines() == list("abbc")


def test_a_list_may_come_back_after_one_that_shared_no_task_with_it(shell):
    for month, tasks in (("jan", "ab"), ("feb", "c"), ("mar", "a")):
        shell.write_list(tasks, f"{month}/list.txt")
    shell("run", "jan/list.txt", *RUN[2:])
    shell("run", "feb/list.txt", *RUN[2:])
    assert "an earlier list" in shell("run", "mar/list.txt", *RUN[2:], code=2).stderr
    shell("run", "jan/list.txt", *RUN[2:])
    assert shell.lines() == list("abc")


def test_a_task_may_edit_or_move_its_own_file_and_a_new_one_of_that_name_is_a_change(shell):
    run = ("run", "-c", "echo more >> {}; echo {} >> acted; [ {} = stays ] || mv {} done")
    shell.write("stays")
    shell.write("moves")
    shell(*run, input="stays\nmoves\n")
    shell(*run, input="stays\nmoves\n")
    os.utime(shell.write("moves", "an old file, newly moved in"), (0, 0))
    assert "another file" in shell(*run, input="moves\n", code=2).stderr
    assert "replaced" in shell("resume").stderr
    assert shell.lines() == ["stays", "moves"]


def test_a_file_whose_path_the_command_builds_is_an_input_but_one_that_it_makes_is_not(shell):
    run = ("run", "--", "cp", "inbox/{}.txt", "{}.out")
    for path in ("inbox/a.txt", "inbox/b.txt", "february/a.txt"):
        shell.write(path, path)
    shell(*run, input="a\n")
    shell(*run, input="a\nb\n")
    shell.write("b.out", "edited by hand")
    shell(*run, input="a\nb\n")
    (shell.folder / "inbox").rename(shell.folder / "january")
    (shell.folder / "february").rename(shell.folder / "inbox")
    assert "inbox/a.txt" in shell(*run, input="a\n", code=2).stderr


def test_a_file_of_the_same_name_size_and_time_in_another_folder_is_a_change(shell):
    for month in ("jan", "feb"):
        os.utime(shell.write(f"{month}/a.txt", month), (0, 0))
    jan, feb = (look_at(str(shell.folder / month), "a.txt") for month in ("jan", "feb"))
    much_later = time.time() + 3600
    assert not jan.differs(jan.stamp(), much_later)
    assert feb.differs(jan.stamp(), much_later)


def test_a_copy_of_a_project_does_not_resume_but_can_be_run(shell):
    shell.write_list("ab", "first/list.txt")
    run = ("run", "list.txt", "-c", "echo {} >> acted")
    shell(*run, "--max-tasks", "1", cwd="first", code=75)
    shutil.copytree(shell.folder / "first", shell.folder / "copy")
    assert "is a copy" in shell("resume", cwd="copy", code=2).stderr
    shell(*run, cwd="copy")
    shell("resume", cwd="copy")
    assert (shell.lines("first/acted"), shell.lines("copy/acted")) == (["a"], ["a", "b"])


def test_the_state_folder_holds_no_word_of_the_command(shell):
    for name in ("list.txt", "other.txt"):
        shell.write_list([name], name)
        shell("run", name, "--", "true", "--key=hunter2hunter2")
    files = [path for path in Path(os.environ["XDG_STATE_HOME"]).rglob("*") if path.is_file()]
    assert len(files) == 3
    assert not any(b"hunter2" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    "command",
    [
        ["-c", 'echo "$(cat "$PROMPT")" {}'],
        ["-c", 'cat "$DIR"/"my prompt.txt"; : {}'],
        ["-c", 'cat "$PWD/$DIR/my prompt.txt"; : {}'],
        ["-c", "cat $(pwd)/job/my\\ prompt.txt; : {}"],
        ["-c", 'cat "${NOT_SET:-job}/my prompt.txt"; : {}'],
        ["--", "grep", "-c", "{}", "job/my prompt.txt"],
        ["--", "sh", "job/beside.sh"],
        ["--", "bash", "job/here.sh"],
    ],
)
def test_a_file_counts_when_its_name_has_a_variable_or_a_space(shell, command):
    shell.write_list("a")
    shell.write("job/beside.sh", 'cat "$(dirname "$0")/my prompt.txt"')
    shell.write("job/here.sh", 'HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\ncat "$HERE/my prompt.txt"')
    shell.write("job/my prompt.txt", "a whisper")
    shell.env = {"PROMPT": "job/my prompt.txt", "DIR": "job"}
    shell("run", "list.txt", *command)
    shell("run", "list.txt", *command)
    shell.write("job/my prompt.txt", "a shout")
    assert "my prompt.txt was edited" in shell("run", "list.txt", *command, code=2).stderr


@pytest.mark.parametrize(
    "script",
    [
        'D="$(dirname "$(realpath "$0")")"\ncat "$D/texts/ask.txt"',
        'cat "$(dirname "$(readlink -f "$0")")/texts/ask.txt"',
        'SELF=$(realpath "$0"); cat "$(dirname "$SELF")/texts/ask.txt"',
        'cat "$(dirname "$(dirname "$GIVEN")")/texts/ask.txt"',
        "D=`dirname $0`; cat $D/texts/ask.txt",
        'cat "${XDG_NOT_SET:-$HERE/texts}/ask.txt"',
        'cat "${NOT_SET:-${NOR_THIS:-texts}/ask.txt}"',
        'for f in texts/*.txt; do cat "$f"; done',
        "cat -- /dev/null texts/ask.txt",
        'cat "$(git rev-parse --show-toplevel)/texts/ask.txt"',
        'F=("a b.txt" texts/ask.txt); cat "${F[@]}"',
        ': "${P:=texts/ask.txt}"; cat "$P"',
        '. ./conf.sh; cat "$ASK"',
        'if [ -z "$GIVEN" ]; then GIVEN=other.txt; fi; cat "$GIVEN"',
    ],
)
def test_a_script_may_work_out_the_name_of_its_input(tmp_path, monkeypatch, script):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HERE", str(tmp_path))
    monkeypatch.setenv("GIVEN", "texts/ask.txt")
    for folder in ("texts", ".git"):
        os.mkdir(folder)
    Path("conf.sh").write_text("ASK=texts/ask.txt")
    Path("job.sh").write_text(script)

    def reads(text):
        Path("texts/ask.txt").write_text(text)
        return WorkReads(Work(script="bash job.sh")).by_step()

    assert reads("whisper") == reads("whisper") != reads("shout")


@pytest.mark.parametrize("script", ['echo {} >> "$NOTES"', 'sed -i "1i {}" "$NOTES"'])
def test_an_output_that_a_variable_names_is_no_part_of_the_work(shell, script):
    shell.write("my notes.txt", "first\n")
    shell.env = {"NOTES": "my notes.txt"}
    for tasks in ("a", "ab", "abc"):
        shell.write_list(tasks)
        shell("run", "list.txt", "-c", script)
    assert sorted(shell.lines("my notes.txt")) == ["a", "b", "c", "first"]

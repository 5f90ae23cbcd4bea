"""What people type from habit with GNU parallel, beside parallel itself."""

import os
import shlex
import shutil
import subprocess

import pytest

from fourstate.api.parallel_quoting import note_on_quoting
from fourstate.cli.flags import Jobs
from fourstate.cli.habits import answer_for, notes_on_shared_flags, notes_on_values, take_sources
from fourstate.core.records import Work
from fourstate.errors import UsageError
from fourstate.lists.list_file import ListFile
from fourstate.templates.placeholders import Vocabulary
from fourstate.templates.shell_habits import check_typed_command

# Options, and the command with its sources.
AS_IN_PARALLEL = [
    ("", "echo {#} {%} {2/.} {1} {-1//} ::: A B ::: d/x.y 'e f/g.tar.gz'"),
    ("", "printf '[%s]' ::: a 'b c' :::+ 1 2 3 ::: x ''"),
    ("", "echo x{.}y :::: one ::::+ two"),
    ("", "echo {1}-{2} ::::+ one two"),
    ("", "::: 'echo a' 'echo b | tr b c'"),
    ("--link --dryrun", "echo ::: A B C ::: 1 2"),
    ("--link -a one -a two --max-procs 1 --keeporder", "echo {3}{2}{1} ::: x y z"),
    ("--header : --no-notice -P1", "echo {size}-{colour} ::: colour red blue ::: size S M"),
    ("--colsep ' *; '", "echo {2}-{1} :::: pairs"),
]


@pytest.mark.skipif(not shutil.which("parallel"), reason="needs GNU parallel")
@pytest.mark.parametrize(("options", "command"), AS_IN_PARALLEL)
def test_it_prints_what_parallel_prints(shell, options, command):
    shell.write("one", "a.b\nc.d\n")
    shell.write("two", "1\n2\n")
    shell.write("pairs", "a ; 1\n b; 2\n")
    words = shlex.split(command)
    quote = ["-q"] if words[0] == "printf" else []
    theirs = ["parallel", "--will-cite", "-j1", *quote, *shlex.split(options), *words]
    expected = subprocess.check_output(
        theirs, cwd=shell.folder, text=True, env={**os.environ, "HOME": str(shell.folder)}
    )
    assert shell("run", *shlex.split(options), "--", *words).stdout == expected


def test_a_number_is_never_given_twice(shell):
    command = ["run", "list.txt", "-c", "echo {} > img{#}; test {} != b", "--then", "test -e img{#}"]
    shell.write_list(["a", "b", "c"])
    shell(*command, "--max-tasks", "2", code=None)
    shell.write_list(["new", "b", "a"])
    assert "img4" in shell(*command, "--dry-run").stdout
    shell(*command, code=1)
    shell.remove("img2")
    shell("retry", code=1)
    assert {path.name: path.read_text() for path in shell.folder.glob("img*")} == {
        "img1": "a\n",
        "img2": "b\n",
        "img4": "new\n",
    }


def test_no_limit_on_jobs_gives_each_task_a_slot_of_its_own(shell):
    script = "touch slot{%}-$FOURSTATE_SLOT; until [ $(ls slot* | wc -l) = 3 ]; do sleep 0.02; done"
    shell("run", "-j", "0", "-c", script, ":::", "a", "b", "c")
    assert sorted(path.name for path in shell.folder.glob("slot*")) == ["slot1-1", "slot2-2", "slot3-3"]


def test_jobs_count_from_the_cores(monkeypatch):
    monkeypatch.setattr("fourstate.system.capacity.core_count", lambda: 8)
    typed = ["3", "50%", "200%", "1%", "+0", "+2", "-1", "-9"]
    assert [Jobs().convert(text, None, None) for text in typed] == [3, 4, 16, 1, 8, 10, 7, 1]


def test_parallels_flags_get_an_answer_and_no_guess(shell):
    message = shell("run", "--joblog", "log", "--", "echo", ":::", "a", code=2).stderr
    assert "always on" in message and "Did you mean" not in message
    assert "--rate" in answer_for("--delay") and "not supported" in answer_for("-X")


def test_an_exported_function_is_a_command(shell):
    script = 'twice() { echo "$1$1"; }; export -f twice; fourstate run -- twice ::: a "b c"'
    started = shell.start("-c", script, program="bash")
    assert (started.wait(), started.stdout) == (0, "aa\nb cb c\n")


@pytest.mark.parametrize(
    ("script", "value", "differs"),
    [
        ('echo "{}"', "a b", True),
        ('echo "x {/}"', "d/a:b", True),
        ("echo '{}'", "a  b", True),
        ("echo '{}'", "a:b", False),
        ("""echo '{"n":{}}' {}""", "a", True),
        ("cd out;", "a", True),
        ("find . -exec echo \\;", "a", False),
        ('echo "{/}"', "a b/c.txt", False),
        ('echo {} "$(echo {})"', "a b", False),
    ],
)
def test_a_script_gets_a_note_only_where_parallel_differs(script, value, differs):
    assert bool(note_on_quoting(Work(script=script), ListFile([value], [1]))) == differs


@pytest.mark.parametrize(
    ("command", "differs"),
    [
        ("printf '%s\\n'", True),
        ("echo 'x  y'", True),
        ("echo '' x", True),
        ("echo '{1..3}'", True),
        ("echo {#} {%} {1/.}.txt --to=a,b", False),
        ("curl 'http://localhost/?q={}'", False),
        ("sh -c 'echo {} | wc'", False),
        ("awk '{print $1}'", False),
    ],
)
def test_a_word_that_parallel_would_read_again_gets_a_note(command, differs):
    assert bool(note_on_quoting(Work(tuple(shlex.split(command))), ListFile(["a"], [1]))) == differs


def test_only_those_who_type_as_for_parallel_get_its_notes(shell):
    shell.write_list(["c d"])
    command = ["--wait", "-c", 'echo "{}"']
    assert "parallel" not in shell("run", "list.txt", *command).stderr
    typed = shell("run", *command, ":::", "a b")
    assert typed.stdout == "a b\n"
    assert "its own quotes" in typed.stderr and "semaphore" in typed.stderr
    assert notes_on_shared_flags(["--wait", "--agent", "claude"], [], has_sources=True) == []
    assert "--quiet" in notes_on_shared_flags(["-q0"], ["echo", "a b"], has_sources=False)[0]


@pytest.mark.parametrize(
    ("word", "warns"),
    [("{}|wc", True), ("{}>{.}.out", True), ("{} out/{/}", True), ("<{}>", False), ("{first} {last}", False)],
)
def test_shell_syntax_beside_a_placeholder_is_warned_of(word, warns):
    vocabulary = Vocabulary(None)
    check_typed_command(["echo", word], vocabulary)
    assert bool(vocabulary.warnings) == warns


def test_what_follows_a_test_gets_a_pointer_to_a_script():
    with pytest.raises(UsageError, match="For the shell's meaning"):
        check_typed_command(shlex.split("[ -f {} ] '||' echo missing"), Vocabulary(None))
    check_typed_command(shlex.split("[ {} = '||' ]"), Vocabulary(None))


def test_a_value_of_several_lines_gets_a_note():
    assert notes_on_values(take_sources([":::", "a\nb"])[1])
    assert not notes_on_values(take_sources([":::", "a b"])[1])

"""The scripts that fourstate runs itself: their shell, their pipelines, and when they need no shell."""

import os
import shutil
import subprocess
import sys

import pytest
from templating import script_template

from fourstate.core.records import Plan, Work
from fourstate.errors import UsageError
from fourstate.executors.command.command_lines import CommandLines, as_recorded
from fourstate.templates import script_template as module

# Like Python, node and curl, it catches the broken pipe and exits with an ordinary error.
CATCHES = "sh -c 'trap \"\" PIPE; seq 999999 2>/dev/null'"
EXITS = {
    "false {} &> /dev/null": 1,
    "[[ -e {} ]]": 1,
    "cat < {}": 1,
    "(exit 7) | cat | cat": 7,
    "false | true": 1,
    "true | (exit 3)": 3,
    "seq 999999 | head -1": 0,
    "yes | true": 0,
    "while :; do echo y; done | head -1": 0,
    "{ seq 999999 | cat; } | head -1": 0,
    "set -e; seq 999999 | head -1; exit 5": 5,
    "set -e; false | cat; exit 5": 1,
    "set -e; { false; echo on; } | cat; exit 5": 1,
    f"{CATCHES} | head -1": 0,
    f"{CATCHES} | grep 1 | grep -q 1": 0,
    "sh -c 'echo a; exit 3' | head -1": 3,
    "{ seq 99999; exit 4; } | sort | head -1": 4,
    "seq 999999 | grep -q 1 || exit 10": 0,
    "set -o pipefail; if seq 999999 | grep -q 1; then exit 0; fi; exit 10": 0,
    "! seq 999999 | grep -q 1": 1,
    "x=$(false | cat) || exit 6": 6,
    "x=`false | cat` || exit 6": 6,
    "f() { false | cat; }; f": 1,
    "case a in a|b) false | cat;; esac": 1,
    "for x in 1; do false | cat; done | cat": 1,
    "if true; then false; fi |& cat # a | b": 1,
    "cat <<E | # note\n$(true | cat)\nE\n  false | cat > /dev/null\n": 1,
    "[[ a =~ (a|b) ]] && echo 'a | b' $((1 | 2)) >| /dev/null": 0,
    "false | cat & wait": 0,
    "set +o pipefail; false | cat": 0,
    "false | cat; exit $((PIPESTATUS[0] + 1))": 2,
}


def exit_of(argv):
    return subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL, timeout=60).returncode


def lines_for(columns=None, plan=None, options=None, **typed):
    return CommandLines(as_recorded(Work(**typed), plan), columns, options or {})


@pytest.mark.parametrize("script", EXITS)
def test_a_script_exits_with_the_truth(script):
    assert exit_of(script_template(script, append=False).fill("7", "missing")) == EXITS[script]


def test_every_kind_of_script_has_those_rules():
    script = "[[ a ]] && (exit 7) | cat"
    options = dict.fromkeys(["inspect", "unclaimed", "notify"], script)
    lines = lines_for(lines_are_commands=True, then=(script,), options=options)
    launches = [lines.launch(1, "7", script), lines.launch(2, "7", ""), lines.notification(b"")]
    launches += [lines.question(kind, "7", "") for kind in ("inspect", "claim")]
    assert [exit_of(launch.argv) for launch in launches] == [7] * 5


def test_no_reader_that_leaves_early_can_flip_an_answer():
    script = f"{CATCHES} | sh -c 'read line' || exit 10"
    assert exit_of(script_template(script, append=False, is_question=True).fill("7", "x")) == 0


@pytest.mark.parametrize(
    ("script", "argv"),
    [
        ("wc -l {} '{.} x' \"a b\" # note", ["wc", "-l", "a b.c", "a b x", "a b"]),
        ("/bin/cat", ["/bin/cat", "a b.c"]),
        ("true --help # {}", None),
        *((script, None) for script in ["wc {}*", "wc ~ {}", "wc $HOME {}", "wc {} >x", "A=1 wc {}", "wc {}; wc"]),
        *((script, None) for script in ["echo {}", "! wc {}", "time wc {}", "wc {} &", "wc {a,b}{}", "nowhere {}"]),
    ],
)
def test_only_a_simple_command_skips_the_shell(script, argv):
    filled = script_template(script).fill("7", "a b.c")
    assert filled == argv or (argv is None and filled[0].endswith(("/bash", "/dash")))


needs_dash = pytest.mark.skipif(not shutil.which("dash"), reason="Install dash.")
PLAIN = [
    "cp {} {.}.out > /dev/null",
    "cat {} - missing < /dev/null 2>&1",
    ": {} >>/dev/null; cat in",
    ": {}; cat in",
    "ls -d {} missing 2> /dev/null || cp in 'a;b' && touch \"x {}\"",
    "cat in >&2\nfalse {}\n",
    "./crashes {} > /dev/null",
    "touch a && ./crashes {};",
    "/usr/bin/printf '%s|' {} a=b '$HOME' 2>&1",
]
FOR_BASH = [
    "cat < {}",
    "cat {} > out",
    "cat {} >> /dev/null/x",
    "cat in > /dev/null{}",
    "cat {} &> out",
    "cat {} 10> out",
    "cat {} >& out",
    "cat {} >&2x",
    "cat <<< {}",
    "cat {} <> out",
    "cat {} > /dev/tcp/127.0.0.1/0",
    ": > {}; touch b",
    "echo {} 2>&1",
    "cd {} && ls",
    "A=1 cat {} 2>&1",
    "cat {} | cat",
    "cat {} & cat in",
    'cat "$HOME" {} 2>&1',
    "cat {}* 2>&1",
    "time cat {} 2>&1",
    "if cat {}; then touch a; fi",
    "./bare {} 2>&1",
    "./crlf {} 2>&1",
    "nowhere {} 2>&1",
    "{} 2>&1",
    "touch {}; > /dev/null",
]


def effects_of(script, value, folder, monkeypatch):
    folder.mkdir()
    monkeypatch.chdir(folder)
    programs = {"bare": "[[ a ]]", "crashes": "#!/bin/sh\nexit 139", "crlf": "#!/bin/sh\r\n"}
    for name, text in {"in": "text", value: "its own", **programs}.items():
        (folder / name).write_text(text, errors="surrogateescape")
        (folder / name).chmod(0o755)
    argv = script_template(script, append=False).fill("7", value)
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    return argv[0], done.returncode, done.stdout, {path.name: path.read_bytes() for path in folder.iterdir()}


@needs_dash
@pytest.mark.parametrize("script", PLAIN)
def test_a_plain_script_does_in_dash_what_it_does_in_bash(script, tmp_path, monkeypatch):
    value = "a b*\\n'$(x)\"\n\x81é.txt"
    for name in [name for name in os.environ if not name.isidentifier()]:
        monkeypatch.delenv(name)
    shell, *in_dash = effects_of(script, value, tmp_path / "dash", monkeypatch)
    monkeypatch.setenv("a-b", "which dash would drop")
    other_shell, *in_bash = effects_of(script, value, tmp_path / "bash", monkeypatch)
    assert (os.path.basename(shell), os.path.basename(other_shell)) == ("dash", "bash")
    assert in_dash == in_bash


@needs_dash
def test_any_other_script_is_left_to_bash(tmp_path, monkeypatch):
    effects_of("true", "x", tmp_path / "files", monkeypatch)
    assert [script for script in FOR_BASH if not script_template(script).fill("7", "x")[0].endswith("/bash")] == []
    monkeypatch.setenv("OPTIND", "x")  # which dash dies of
    assert script_template("cat {}; cat in").fill("7", "x")[0].endswith("/bash")


@pytest.mark.parametrize(
    "script", ["x &> log", "[[ -e x ]]", "((1))", "echo {a,b}", "echo $'a'", "source x", "echo $RANDOM", "a | b"]
)
def test_without_bash_what_sh_would_misread_is_refused(script, monkeypatch):
    monkeypatch.setattr(module, "find_bash", lambda: None)
    with pytest.raises(UsageError, match="bash, which is not installed"):
        script_template(script, append=False)
    assert exit_of(script_template("[ {} = x ] && exit 4").fill("7", "x")) == 4


def test_exported_functions_run_with_their_pipelines_checked(monkeypatch):
    monkeypatch.setenv("BASH_FUNC_inner%%", '() {  seq 999999 | head -1;\n (exit "$1") | cat\n}')
    monkeypatch.setenv("BASH_FUNC_wc%%", '() {  inner "$@"\n}')
    for lines in lines_for(words=("wc",)), lines_for(script="wc {}"):
        assert [exit_of(lines.launch(1, code, code).argv) for code in "07"] == [0, 7]


def test_a_batch_from_the_first_release_keeps_its_command_as_it_was_read():
    old = Work(script=f"{sys.executable} -c 'print(\"{{}}\")' x{{3}} {{{{#}}}} | cat")
    assert as_recorded(old, Plan(old, os.getcwd(), {})) == old
    lines = lines_for(script=old.script, plan=Plan(old, os.getcwd(), {}))
    argv = lines.launch(1, "a b", "a b").argv
    assert argv[0] == "/bin/sh" and argv[2].endswith("x{3} {{#}} | cat")
    assert len(lines.warnings) == 3
    with pytest.raises(UsageError, match="column 3"):
        lines_for(script=old.script)

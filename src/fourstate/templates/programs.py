"""Which arguments of a command are code: a shell's script, or text that another program evaluates."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from fourstate.templates.placeholders import MARK

_SHELL = re.compile(r"(?:sh|r?bash|dash|ash|zsh|[mo]?ksh|yash|posh)(?:-?[\d.]+)?|\$\{?(?:SHELL|BASH)\}?")
_NEVER_RUN_AN_ARGUMENT = {"echo", "printf", "grep", "egrep", "fgrep", "zgrep", "rg", "pgrep", "wc", "ls"}
_TAKE_TEXT = {"echo", "printf", "test", "[", "[[", "expr", "export", "local", "declare"}
_BEFORE_A_PATTERN = r"-[A-Za-z]*e|--regexp|-i?name"
_LAUNCHERS = """env sudo doas nice ionice nohup setsid stdbuf timeout time exec xargs find flock chroot taskset
    caffeinate busybox docker podman kubectl singularity apptainer srun uv poetry pipenv conda micromamba pixi npx"""
_STDIN = ("-", "/dev/stdin")


class Interpreter(Struct, frozen=True):
    """A program that runs code, and how it is given that code. The patterns match a whole option."""

    safe_form: str
    code_option: str = ""
    file_option: str = ""
    valued_option: str = ""
    code_operand: int | None = None
    """Which operand is code, where no option gives any."""
    code_runs_on: bool = False
    """Whether the operands after that one are code as well."""
    takes_script: bool = False
    """Whether its first operand is a script file, with the script's own arguments after it."""
    reads_stdin: bool = True
    """Whether it reads code from stdin when it is given none."""
    is_shell_code: bool = False


def _language(code_option: str, valued_option: str, safe_form: str, file_option: str = "") -> Interpreter:
    return Interpreter(safe_form, code_option, file_option, valued_option, takes_script=True)


def _filter(code_option: str, file_option: str, valued_option: str, safe_form: str) -> Interpreter:
    return Interpreter(safe_form, code_option, file_option, valued_option, code_operand=0, reads_stdin=False)


def _shell_option(code_option: str) -> Interpreter:
    return Interpreter(QUOTE_IT, code_option, is_shell_code=True, reads_stdin=False)


def _joins_operands(first: int, valued_option: str) -> Interpreter:
    return Interpreter(QUOTE_IT, valued_option=valued_option, code_operand=first, code_runs_on=True, is_shell_code=True)


QUOTE_IT = "Write {q:} outside any inner quotes, which quotes it for that shell"
FROM_ENVIRONMENT = "Hand it over as an argument, or in a variable that the code reads: env VALUE={} …"
_PYTHON = "Pass it as an argument: python3 -c 'import sys; print(sys.argv[1])' {}, or python3 - {} <<'EOF'"
_NODE = "Pass it as an argument: node -e 'console.log(process.argv[1])' {}"
_SQL = "Bind it as a parameter, from a script of your own"
_PSQL = """Pass it in a variable: psql -v value={} <<< "select :'value';\""""
_AWK = """Pass it in a variable: env VALUE={} awk '{print ENVIRON["VALUE"]}', or awk -v value={} …"""
_SED = "sed cannot take it as data. Perl can: env VALUE={} perl -pe 's/old/$ENV{{VALUE}}/'"
_INTERPRETERS = {
    "python pypy": _language("-[A-Za-z]*c", "-[WX]", _PYTHON, file_option="-m"),
    "perl": _language("-[0-9acnplsStTwW]*[eE]", "-I", "Pass it as an argument: perl -e 'print $ARGV[0]' {}"),
    "ruby": _language("-[anplsw]*e", "-[ICr]", "Pass it as an argument: ruby -e 'puts ARGV[0]' {}"),
    "node nodejs bun tsx": _language("-pe|-[ep]|--eval|--print", "-r|--require|--import|--input-type", _NODE),
    "php": _language("-[rBRE]", "-[cd]", "Pass it as an argument: php -r 'echo $argv[1];' {}", file_option="-f"),
    "lua luajit R Rscript julia osascript gnuplot": _language("-e|--eval", "-l", FROM_ENVIRONMENT),
    "pwsh expect tclsh": _language("-Command|-command|-c", "", FROM_ENVIRONMENT, file_option="-File"),
    "fish csh tcsh": _language("-[a-z]*c|--command", "", FROM_ENVIRONMENT),
    "deno": Interpreter(FROM_ENVIRONMENT, "eval", reads_stdin=False),
    "awk gawk mawk nawk": _filter("-e|--source", "-f|--file", "-[vFi]|--assign", _AWK),
    "sed gsed": _filter("-[nErsuz]*e|--expression", "-[nErsuz]*f|--file", "-l", _SED),
    "jq yq": _filter("", "-f|--from-file", "--indent", "Pass it in a variable: jq --arg value {} '$value'"),
    "sqlite duckdb": Interpreter(_SQL, "-c", valued_option="-separator|-init", code_operand=1, code_runs_on=True),
    "psql": Interpreter(_PSQL, "-[Aqt]*c|--command", file_option="-f|--file"),
    "mysql mariadb": Interpreter(_SQL, "-[BNs]*e|--execute"),
    "mongo mongosh": _language("--eval", "", FROM_ENVIRONMENT),
    "su runuser flock script sg": _shell_option("-[a-z]*c|--command"),
    "env": _shell_option("-S|--split-string"),
    "nix-shell": _shell_option("--run|--command"),
    "sbatch": Interpreter(QUOTE_IT, "--wrap", takes_script=True, is_shell_code=True),
    "at batch": Interpreter(QUOTE_IT, file_option="-f", is_shell_code=True),
    "ssh autossh rsh": _joins_operands(1, "-[A-Za-z]*[BbcDEeFIiJLlMmOopQRSWw]"),
    "tmux": Interpreter(
        QUOTE_IT, valued_option="-[a-z]*[cnstLS]", code_operand=1, is_shell_code=True, reads_stdin=False
    ),
    "pdsh": _joins_operands(0, "-[wxlRftu]"),
    "watch": _joins_operands(0, "-n|--interval"),
    "parallel": _joins_operands(0, "-[jPS]|--jobs"),
}
_BY_NAME = {name: interpreter for names, interpreter in _INTERPRETERS.items() for name in names.split()}
SHELL = Interpreter("""Pass it to that shell as an argument: sh -c 'wc "$1"' sh {}""", is_shell_code=True)
_LOGIN_SHELL = _joins_operands(0, "-[ugpC]")
_TAKES_TWO_VALUES = "--(arg|argjson|slurpfile|rawfile)"


class Code(Struct, frozen=True):
    """Where one program in a command gets its code. Positions are those of the command's words."""

    program: str
    interpreter: Interpreter
    positions: list[int]
    script_file: int | None
    is_on_stdin: bool


def program_name(word: str) -> str:
    return word.rpartition("/")[2]


def is_shell(word: str) -> bool:
    return bool(_SHELL.fullmatch(program_name(word)))


def _interpreter(word: str) -> Interpreter | None:
    return _BY_NAME.get(program_name(word).rstrip("0123456789."))


def mentions_a_language(text: str) -> bool:
    """Whether some of the text is probably a program, in which braces and operators have their own meaning."""
    return any(word != "env" and _interpreter(word) for word in re.findall(r"[\w.-]+", text[:10_000]))


def _shell_operand(words: Sequence[str], shell: int) -> tuple[int, str]:
    """Where the options of the shell at words[shell] end, and their letters."""
    at = shell + 1
    letters = ""
    while at < len(words) and words[at].startswith(("-", "+")):
        option = words[at]
        at += 1
        if option in ("-", "--"):
            break
        if option in ("--rcfile", "--init-file", "--emulate"):
            at += 1
        elif not option.startswith("--"):
            letters += option
            at += option.count("o") + option.count("O")
    return min(at, len(words)), letters


def shell_scripts(words: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Each `sh -c` in a command: the shell, and where its script is (past the end, when missing)."""
    for code in code_in(words):
        if code.interpreter is SHELL and code.positions:
            yield code.program, code.positions[0]


def code_in(words: Sequence[str]) -> Iterator[Code]:
    """Each program in a command that runs code.

    Too many programs run their arguments to list them all. So `sh -c` and `python -c` count wherever they
    stand, while a word such as `sed`, whose code no option marks, counts only first or after a known launcher.
    """
    if not words or program_name(words[0]) in _NEVER_RUN_AN_ARGUMENT:
        return
    is_launcher = program_name(words[0]) in _LAUNCHERS.split()
    at = 0
    while at < len(words):
        surely_runs = at == 0 or is_launcher
        code = _code_of(words, at, surely_runs)
        at += 1
        if code and (code.positions or surely_runs or code.interpreter is SHELL or code.interpreter.takes_script):
            yield code
            at = max([at, *(position + 1 for position in code.positions)])


def _code_of(words: Sequence[str], at: int, surely_runs: bool) -> Code | None:
    program = program_name(words[at])
    if is_shell(program):
        operand, letters = _shell_operand(words, at)
        if "c" in letters:
            return Code(words[at], SHELL, [operand], None, is_on_stdin=False)
        is_on_stdin = "s" in letters or operand == len(words) or words[operand] in _STDIN
        return Code(words[at], SHELL, [], None if is_on_stdin else operand, is_on_stdin)
    interpreter = _interpreter(program)
    if program == "sudo" and {"-i", "-s", "--login", "--shell"} & set(words[at + 1 : at + 4]):
        interpreter = _LOGIN_SHELL
    if interpreter is None:
        return None
    if not surely_runs and not interpreter.is_shell_code:
        interpreter = replace(interpreter, code_operand=None)
    return _read_arguments(program, interpreter, words, at + 1)


def _read_arguments(program: str, interpreter: Interpreter, words: Sequence[str], at: int) -> Code:
    code: list[int] = []
    operands: list[int] = []
    script_file = None
    # Past this many operands, what looks like an option belongs to the script or the remote command.
    own_operands = 0 if interpreter.takes_script else None
    if interpreter.is_shell_code and interpreter.code_runs_on:
        own_operands = interpreter.code_operand
    while at < len(words):
        word = words[at]
        if word == "--" or (own_operands is not None and len(operands) > own_operands):
            operands += range(at + 1 if word == "--" else at, len(words))
            break
        if re.fullmatch(interpreter.code_option or "(?!)", word):
            at += 1
            code.append(at)
            if program.startswith("python"):
                break
        elif word.startswith("-") and re.match(f"(?:{interpreter.code_option or '(?!)'}).*[=(\0]", word, re.DOTALL):
            code.append(at)  # joined to its option, as in --eval=… and -e'…'
        elif word and re.fullmatch(interpreter.file_option, word):
            at += 1
            script_file = at
            if interpreter.takes_script:
                break
        elif word and re.fullmatch(interpreter.valued_option, word):
            at += 1
        elif re.fullmatch(_TAKES_TWO_VALUES, word):
            at += 2
        elif word == "-i" and words[at + 1 : at + 2] == [""]:  # BSD sed's empty backup suffix
            at += 1
        elif word in _STDIN or not word.startswith("-"):
            operands.append(at)
        at += 1
    if not code and script_file is None:
        if interpreter.code_operand is not None:
            from_code = operands[interpreter.code_operand :]
            code = from_code if interpreter.code_runs_on else from_code[:1]
        elif interpreter.takes_script and operands:
            script_file = operands[0]
    if script_file is not None and script_file < len(words):
        is_on_stdin = words[script_file] in _STDIN
    else:
        script_file = None
        is_on_stdin = interpreter.reads_stdin and not code
    positions = [position for position in code if position < len(words)]
    return Code(program, interpreter, positions, script_file, is_on_stdin)


def operands_in(words: Sequence[str]) -> Iterator[int]:
    """The places of a command's arguments that begin with a placeholder, where a leading dash would be misread.

    `gzip {}` on the file `-V` would succeed, and do nothing.
    """
    if not words or program_name(words[0]) in _TAKE_TEXT:
        return
    searches = program_name(words[0]).endswith(("grep", "rg", "find"))
    for at, word in enumerate(words[1:], 1):
        if word == "--":
            return
        if word.startswith(MARK) and not (searches and re.fullmatch(_BEFORE_A_PATTERN, words[at - 1])):
            yield at

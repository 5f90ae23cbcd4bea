"""Finds what each step reads besides its task, so that a later run can tell whether it is still the same work."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator
from itertools import islice

from msgspec import Struct

from fourstate.core.hashing import blake2b
from fourstate.core.raw_bytes import to_os
from fourstate.core.records import Work
from fourstate.core.tasklist.likeness import is_launcher
from fourstate.core.tasklist.reads import ABSENT, FUNCTION, SECRET, UNSET, VARIABLE, is_of_the_session
from fourstate.core.tasklist.shell_words import (
    COMMAND_START,
    INSTALLED,
    first_step_text,
    folders_entered,
    has_shell_shebang,
    programs_in,
    without_comments,
    words_read,
)
from fourstate.system.programs import find_program

_LARGEST_FILE = 16_000_000
_MOST_FILES = 50
_SCRIPT_NAME = r".+\.(?:sh|bash|zsh|py|[cm]?js|ts|rb|pl|php|lua|R|jl|awk|sed|jq)"
_INTERPRETER = re.compile(r"(?:.*/)?(?:(?:ba|da|z|k)?sh|(?:python|perl|ruby|php)[\d.]*|node|Rscript)")
_SOURCED = r"""(?m)(?:^|[;&|(]|\bthen\s)[ \t]*(?:source|\.) +["']?([^\s'";&|()<>]+)"""
_COMPUTED_FOLDER = re.compile(r"^(?:\$[^/]*)?/")  # as in $HERE/lib.sh, or what is left of $(dirname $0)/lib.sh
_ASSIGNMENT = r"(?m)(?:^(?:export +)?|\bfor +)(\w+)(?:=| in )([^;\n]*)"  # an indented one may be skipped
_SHELL_VARIABLE = r"\$\{?([A-Za-z_]\w*)"
_OTHER_VARIABLE = r"""(?:environ|getenv|ENV(?:IRON)?|process\.env)(?:\.get|\.fetch)?(?:\.|[\[({]\s*["']?)(\w+)"""
_VARIABLE = f"(?a){_SHELL_VARIABLE}|{_OTHER_VARIABLE}"
_SIGNS_OF_A_VARIABLE = ("$", "env", "ENV")
_SIGNS_OF_EXPANSION = "=$`\"'\\"


class PassedFile(Struct, frozen=True):
    """A file that is handed to a program, and not run. It may turn out to be an output."""

    path: str
    digest: str
    is_like_an_input: bool


class WorkReads:
    def __init__(self, work: Work, not_read: Container[str] = (), list_file: str | None = None) -> None:
        """`not_read` has the names of known outputs. The list is no part of the work, wherever it is named."""
        self._steps = [_StepReads(text, not_read, list_file) for text in (first_step_text(work), *work.then)]
        self.passed = {name: file for step in self._steps for name, file in step.passed.items()}

    def by_step(self) -> tuple[dict[str, str], ...]:
        """The digests. It is empty if no step reads anything."""
        reads = tuple(step.digests for step in self._steps)
        return reads if any(reads) else ()

    def inputs(self) -> set[str]:
        """The paths of the scripts, and of the other files that look like inputs."""
        scripts = {path for step in self._steps for path in step.scripts}
        return scripts | {file.path for file in self.passed.values() if file.is_like_an_input and file.digest != ABSENT}

    def restore(self, name: str, digest: str) -> None:
        for step in self._steps:
            if name in step.passed:
                step.digests[name] = digest


class _StepReads:
    def __init__(self, text: str, not_read: Container[str], list_file: str | None) -> None:
        self.digests: dict[str, str] = {}
        self.passed: dict[str, PassedFile] = {}
        self.scripts: list[str] = []
        self._not_read = not_read
        self._list_file = list_file
        self._files = 0
        self._given: dict[str, str] = {}  # the values of the job's own variables
        self._follow(text, "", set())
        self._note_data(self._words_in(text, ""), "")

    def _follow(self, text: str, home: str, assigned: set[str]) -> None:
        """Note what a piece of shell text names, and what those scripts name in their turn.

        `home` is the folder of the text's file. `assigned` has the variables that the job sets for itself.
        """
        assigned |= _assigned_in(text)
        words = self._words_in(text, home)
        for _, word in words:
            if (body := os.environ.get(f"BASH_FUNC_{word}%%")) and word + FUNCTION not in self.digests:
                self.digests[word + FUNCTION] = _digest(os.fsencode(body))
                self._follow(body, home, set(assigned))
        sourced = re.findall(_SOURCED, text) if "source " in text or ". " in text else []
        folders = ["", *folders_entered(words), home]
        may_be_state = {name for name in sourced if not re.fullmatch(_SCRIPT_NAME, name)}
        run = {*sourced, *_programs_run(text, words)} - may_be_state
        for before, word in words:
            is_sourced = word in sourced
            if word in self._not_read and word not in run:
                continue
            path = _script_named(to_os(word), "sh" if is_sourced else before, folders)
            if path and word not in self.digests and not self._has_script(path) and self._files < _MOST_FILES:
                self._note_file(word, path, assigned if is_sourced else set(assigned), is_sourced=is_sourced)
                if word not in run:
                    self.passed[word] = PassedFile(path, self.digests[word], is_like_an_input=True)
            elif is_sourced and not path and re.fullmatch(r"\.{0,2}/?[\w.-]+", word) and word not in self.digests:
                self.digests[word] = ABSENT
                self.passed[word] = PassedFile(word, ABSENT, is_like_an_input=True)
        self._note_variables(text, assigned)

    def _words_in(self, text: str, home: str) -> list[tuple[str, str]]:
        """Both as they are written and as they are expanded, since quotes may hold one name or a whole command."""
        words = words_read(text)
        if not any(sign in text for sign in _SIGNS_OF_EXPANSION):
            return words
        from fourstate.executors.command.expansion import expanded_words

        return list(dict.fromkeys(words + expanded_words(text, home, self._given)))

    def _has_script(self, path: str) -> bool:
        """One file may go by two names, such as `$HERE/lib.sh` and what that comes to."""
        return os.path.abspath(path) in map(os.path.abspath, self.scripts)

    def _note_data(self, words: list[tuple[str, str]], home: str, *, only_settings: bool = False) -> None:
        """Note the other files that the words name. A script's own text names too many that are not inputs."""
        folders = dict.fromkeys(["", *folders_entered(words), home])
        for before, word in words:
            option, _, name = word.rpartition("=")
            name = name.removeprefix("@")
            is_argument = before != COMMAND_START or option
            if not is_argument or name in self.digests or name in self._not_read or self._files >= _MOST_FILES:
                continue
            paths = (os.path.join(folder, _in_home(to_os(name))) for folder in folders)
            if "*" in name and before == "cat":
                self._note_matches(name)
            path = next(filter(os.path.isfile, paths), None)
            if not path or path.startswith(INSTALLED) or os.path.realpath(path) == self._list_file:
                continue
            if self._has_script(path):
                continue
            from fourstate.executors.command.data_files import essence_of_data, introduces_an_input, is_settings

            if only_settings and not is_settings(name) and before not in ("cat", "<"):
                continue
            if essence := essence_of_data(path, option or before):
                self._files += 1
                self.digests[name] = _digest(essence)
                is_like_an_input = is_settings(name) or introduces_an_input(option or before)
                self.passed[name] = PassedFile(path, self.digests[name], is_like_an_input)
                if os.path.basename(name).lower().endswith(("makefile", ".mk")):
                    self._note_makefile(path)

    def _note_matches(self, pattern: str) -> None:
        from glob import iglob

        paths = sorted(islice(iglob(_in_home(to_os(pattern))), _MOST_FILES + 1))
        if 0 < len(paths) <= _MOST_FILES:
            self.digests[pattern] = _digest(b"\0".join(_head(path, _LARGEST_FILE // _MOST_FILES) for path in paths))
            self.passed[pattern] = PassedFile(paths[0], self.digests[pattern], is_like_an_input=False)

    def _note_makefile(self, path: str) -> None:
        """What it includes, and the scripts that its recipes run."""
        text = _head(path, _LARGEST_FILE).decode(errors="replace")
        home = os.path.dirname(path)
        included = " ".join(re.findall(r"(?m)^-?include (.+)", text)).split()
        self._note_data([("-f", name) for name in included], home)
        recipes = "\n".join(re.findall(r"(?m)^\t[@+-]*(.+)", text))
        for name in _programs_run(recipes, words_read(recipes)):
            script = _script_named(to_os(name), "sh", [home])
            if script and name not in self.digests and name not in self._not_read and self._files < _MOST_FILES:
                self._note_file(name, script, set())
                self.passed[name] = PassedFile(script, self.digests[name], is_like_an_input=False)

    def _note_file(self, name: str, path: str, assigned: set[str], *, is_sourced: bool = False) -> None:
        content = _head(path, _LARGEST_FILE)
        self._files += 1
        self.scripts.append(path)
        self.digests[name] = _digest(content)
        if b"\0" in content[:1000]:
            return
        text = content.decode(errors="replace")
        if is_sourced or path.endswith("sh") or has_shell_shebang(text):
            self.digests[name] = _digest(re.sub(_ASSIGNMENT, _without_a_key, text).encode())
            text = without_comments(text)
            self._follow(text, os.path.dirname(path), assigned)
            self._note_data(self._words_in(text, os.path.dirname(path)), os.path.dirname(path), only_settings=True)
            return
        quoted = dict.fromkeys(re.findall(r"""["']([\w./-]+\.\w+)["']""", text))
        self._note_data([("open", name) for name in quoted], os.path.dirname(path), only_settings=True)
        self._note_variables(text, assigned)
        for module in _modules_beside(path, text):
            if module.isprintable() and module not in self.digests and self._files < _MOST_FILES:
                self._note_file(module, module, assigned)

    def _note_variables(self, text: str, assigned: set[str]) -> None:
        if not any(sign in text for sign in _SIGNS_OF_A_VARIABLE):
            return
        for found in re.finditer(_VARIABLE, text):
            name = found[1] or found[2]
            if name not in assigned and not is_of_the_session(name):
                self.digests[VARIABLE + name] = _digest_of_variable(name)


def _programs_run(text: str, words: list[tuple[str, str]]) -> list[str]:
    return [*programs_in(text), *(word for before, word in words if _INTERPRETER.fullmatch(before))]


def _assigned_in(text: str) -> set[str]:
    """The variables that shell text sets before it reads them, so that their values outside do not matter."""
    if "=" not in text and "for " not in text:
        return set()
    first_read: dict[str, int] = {}
    for found in re.finditer(_SHELL_VARIABLE, text):
        first_read.setdefault(found[1], found.start())
    return {found[1] for found in re.finditer(_ASSIGNMENT, text) if first_read.get(found[1], len(text)) >= found.end()}


def _without_a_key(assignment: re.Match[str]) -> str:
    """So that a key which is rotated in a file such as `.env` is no edit."""
    from fourstate.core.secrets import is_secret_name

    name, value = assignment.groups()
    return name if is_secret_name(name) and len(value.split()) == 1 else assignment[0]


def _script_named(word: str, before: str, folders: list[str]) -> str | None:
    """The path of the user's own program that a word names, from one of `folders` or on the PATH."""
    if before == "-m":
        module = word.replace(".", "/")
        names = [f"{module}.py", f"{module}/__main__.py"]
    else:
        names = [_in_home(word), _COMPUTED_FOLDER.sub("", word)]
    is_command = before == COMMAND_START or (is_launcher(before) and not before.startswith("-"))
    paths = dict.fromkeys(os.path.join(folder, name) for name in names for folder in folders)
    if path := next(filter(os.path.isfile, paths), None):
        is_run = is_command and "/" in word and not os.path.isabs(word) and os.access(path, os.X_OK)
        is_script = (
            is_run or _INTERPRETER.fullmatch(before) or re.fullmatch(_SCRIPT_NAME, path) or _head(path, 2) == b"#!"
        )
        return path if is_script and not path.startswith(INSTALLED) else None
    found = find_program(word) if is_command and not is_launcher(word) else None
    is_own = found and not found.startswith(INSTALLED) and "/shims/" not in found and not os.path.islink(found)
    return found if found and is_own and _head(found, 2) == b"#!" else None


def _in_home(word: str) -> str:
    return os.path.expanduser(re.sub(r"^\$\{?HOME\}?/", "~/", word) if "$" in word else word)


def _modules_beside(script: str, text: str) -> Iterator[str]:
    """The user's own modules that a Python or JavaScript program imports."""
    names = re.findall(r"""(?:from|import|require\()\s*["'](\.\.?/[^"'\n]+)""", text)
    for package, members in re.findall(r"(?m)^[ \t]*(?:from \.?([\w.]*) )?import \(?([\w., ]+)", text):
        for name in (package, *(f"{package}.{member}" for member in re.findall(r"[\w.]+", members))):
            names.append(name.strip(".").replace(".", "/"))
    for name in filter(None, dict.fromkeys(names)):
        stem = os.path.normpath(os.path.join(os.path.dirname(script), name))
        paths = (stem + ending for ending in ("", ".py", "/__init__.py", ".js", ".ts"))
        yield from (path for path in paths if re.fullmatch(_SCRIPT_NAME, path) and os.path.isfile(path))


def _head(path: str, size: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _digest_of_variable(name: str) -> str:
    value = os.environ.get(name)
    if value is None:
        return UNSET
    from fourstate.core.secrets import hide_secrets, is_secret_name

    if is_secret_name(name):
        return SECRET
    return _digest(os.fsencode(f"{name}={hide_secrets(value)}"))


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()

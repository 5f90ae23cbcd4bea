"""Which agent program a command runs, if it is one that we know."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from fourstate.core.options import AGENT_NAMES
from fourstate.core.spelling import option

_OTHER_CLIENTS = (
    "aichat",
    "aider",
    "amp",
    "auggie",
    "cline",
    "copilot",
    "crush",
    "cursor-agent",
    "droid",
    "goose",
    "happy",
    "kimi",
    "kiro-cli",
    "llm",
    "mods",
    "openhands",
    "pi",
    "qwen",
    "sgpt",
)
_OTHER_NAMES = {
    "aider-chat": "aider",
    "claude-code": "claude",
    "copilot-cli": "copilot",
    "cursor": "cursor-agent",
    "gemini-cli": "gemini",
    "kiro": "kiro-cli",
    "opencode-ai": "opencode",
    "qwen-code": "qwen",
}
_CLIENTS = {name: name for name in (*AGENT_NAMES, *_OTHER_CLIENTS)} | _OTHER_NAMES

# Programs that do nothing but start another, and the words that may stand between them and it.
_LAUNCHERS = frozenset(
    {
        "env", "exec", "command", "nice", "ionice", "nohup", "setsid", "stdbuf", "timeout", "gtimeout", "time",
        "caffeinate", "npx", "bunx", "uvx", "pipx", "uv", "pnpm", "gh",
    }
)  # fmt: skip
_LAUNCHERS_OWN_WORD = r"(?s)-.*|\w+=.*|[\d.]+[smhd]?|run|tool|dlx"
_OPTIONS_WITH_A_NAME = ("-u", "--unset", "-C", "--chdir", "-s", "--signal", "--from", "--with", "--package")
_PYTHON = re.compile(r"python[\d.]*")
_SHELL = re.compile(r"(?:ba|da|z|k)?sh")
_SHELL_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "!", "{")
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)#.*"""
_ASSIGNMENT = r"\w+="


def client_named(argv: Sequence[str]) -> str | None:
    """The client that this command starts directly, seen through launchers such as env, timeout and npx."""
    words = _without_launchers(argv)
    if not words:
        return None
    program = os.path.basename(words[0])
    if _PYTHON.fullmatch(program) and len(words) > 2 and words[1] == "-m":
        program = words[2]
    name, _, _version = program.partition("@")
    return _CLIENTS.get(name)


def clients_in(argv: Sequence[str]) -> list[str]:
    """The client that the command starts or, for `sh -c SCRIPT`, those that the script's commands start."""
    if client := client_named(argv):
        return [client]
    words = _without_launchers(argv)
    if not words or not _SHELL.fullmatch(os.path.basename(words[0])):
        return []
    for position, word in enumerate(words[:-1]):
        if re.fullmatch(r"-[a-z]*c", word):
            return clients_in_script(words[position + 1])
    return []


def clients_in_script(script: str) -> list[str]:
    """A rough reading is enough: it decides only whether everyday wording is believed."""
    found = []
    for command in re.split(r"[\n;|&(`]", re.sub(_QUOTED, "''", script)):
        words = command.split()
        while words and (words[0] in _SHELL_KEYWORDS or re.match(_ASSIGNMENT, words[0])):
            del words[0]
        if client := client_named(words):
            found.append(client)
    return found


def pointer(client: str) -> str:
    """The line that tells somebody who typed a client after `--` what `--agent` would add."""
    if client in AGENT_NAMES:
        return f"Tip: with {option('agent', client)}, each task gets its own branch and continues after a cutoff."
    return (
        f"Tip: {client} is judged by what it prints. "
        f"{option('agent', '|'.join(AGENT_NAMES))} reads a client's events, and continues a task after a cutoff."
    )


def _without_launchers(argv: Sequence[str]) -> Sequence[str]:
    position = 0
    while position < len(argv) and os.path.basename(argv[position]) in _LAUNCHERS:
        position += 1
        while position < len(argv) and re.fullmatch(_LAUNCHERS_OWN_WORD, argv[position]):
            position += 2 if argv[position] in _OPTIONS_WITH_A_NAME else 1
    return argv[position:]

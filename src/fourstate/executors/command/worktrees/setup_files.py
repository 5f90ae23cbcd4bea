"""Keeps the files that --setup made, such as a copy of `.env`, out of a task's own `git add -A`.

git has no list of ignored files for one worktree alone, and the user's repository is not ours to configure. So the
list is named in the task's environment, on condition that git is working in this tree. Our own git never gets that,
so it still sees such a file, and commits it if the task has edited it.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from fourstate.system import disk
from fourstate.system.git import Git

# It is how `git -c` reaches git's children. Some agents strip GIT_CONFIG_KEY_0 for its name, and git then fails.
_VARIABLE = b"GIT_CONFIG_PARAMETERS"
_CONFIG = "fourstate-config"
_PATTERNS = "fourstate-ignored"


def list_as_ignored(git: Git, made: list[str]) -> None:
    """The list goes where git keeps the tree's own state."""
    home = git.own_folder()
    patterns = "".join(f"\n/{_literal(path)}" for path in made)
    disk.write_file(home / _PATTERNS, _users_patterns(git) + os.fsencode(patterns) + b"\n")
    git("config", "--file", str(home / _CONFIG), "core.excludesFile", str(home / _PATTERNS))


def name_the_list(git: Git, env: dict[bytes, bytes]) -> None:
    """Add it to the environment of a task's step."""
    home = git.own_folder()
    setting = f"{_quoted(f'includeIf.gitdir:{_literal(str(home))}.path')}={_quoted(str(home / _CONFIG))}"
    env[_VARIABLE] = b" ".join(filter(None, (env.get(_VARIABLE), os.fsencode(setting))))


def _users_patterns(git: Git) -> bytes:
    """git reads only one such file, so ours begins with theirs."""
    usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    with suppress(OSError):
        return Path(git.folder, git("config", "--path", "--default", usual, "core.excludesFile")).read_bytes()
    return b""


def _literal(path: str) -> str:
    """A pattern that matches the path. It cannot hold a line break, so any character stands for that."""
    return re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))


def _quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"

"""Running git."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fourstate.errors import FourstateError

PATIENCE = 600
REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
"""Inside a git hook these are set, and they would point git at another repository."""
_SETTINGS = (
    "core.fsmonitor=",  # a monitor would be started, and would write under .git
    "core.splitIndex=false",  # so would a private index
    "core.fsync=committed",  # a tree is deleted once its work is committed
)


class GitError(FourstateError):
    """git could not be run, or it refused."""

    exit_code = 2


class Git:
    def __init__(self, folder: str, env: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self._env = dict(env or {})

    def inside(self, folder: str) -> Git:
        return Git(folder, self._env)

    def with_env(self, **env: str) -> Git:
        return Git(self.folder, self._env | env)

    @contextmanager
    def with_private_index(self) -> Iterator[Git]:
        with TemporaryDirectory(prefix="fourstate-") as scratch:
            yield self.with_env(GIT_INDEX_FILE=os.path.join(scratch, "index"))

    def __call__(self, *arguments: str, input: str = "") -> str:
        """Its output, less the last line break. Bytes that are not UTF-8 are kept as `os.fsdecode` keeps them."""
        return self.attempt(*arguments, input=input, codes=(0,))[1]

    def holds(self, *arguments: str) -> bool:
        """For a command that answers by its exit code."""
        return self.attempt(*arguments)[0] == 0

    def attempt(self, *arguments: str, input: str = "", codes: tuple[int, ...] = (0, 1)) -> tuple[int, str]:
        """Its exit code, if that is one of `codes`, and its output."""
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        env = {name: value for name, value in os.environ.items() if name not in REDIRECTS}
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", "--literal-pathspecs", *settings, "-C", self.folder, *arguments],
                input=os.fsencode(input),
                capture_output=True,
                env=env | self._env,
                timeout=PATIENCE,
                start_new_session=True,  # Ctrl-C is for the runner, and git is better left to finish
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} took more than {PATIENCE} s") from None
        except (OSError, ValueError) as error:
            raise GitError(f"git could not be run: {error}") from None
        if done.returncode not in codes:
            said = " ".join(done.stderr.decode(errors="backslashreplace").split())
            raise GitError(said[:500] or f"git {arguments[0]} exited {done.returncode}")
        return done.returncode, os.fsdecode(done.stdout.removesuffix(b"\n"))

    def top(self) -> str:
        """The top folder of the work tree."""
        return self("rev-parse", "--show-toplevel")

    def own_folder(self) -> Path:
        """Where git keeps this work tree's own state."""
        return Path(self("rev-parse", "--absolute-git-dir"))

    def commit_of(self, name: str) -> str | None:
        return self.attempt("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")[1] or None

    def branch(self) -> str | None:
        """None if HEAD is detached."""
        return self.attempt("symbolic-ref", "--quiet", "HEAD")[1].removeprefix("refs/heads/") or None

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.holds("merge-base", "--is-ancestor", ancestor, commit)

    def uncommitted(self) -> list[str]:
        """The paths that differ from HEAD and are not ignored. A nested repository is one path."""
        status = self("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
        return list(dict.fromkeys(entry[3:].rstrip("/") for entry in status.split("\0") if entry))

    def commit_tree(self, tree: str, parents: list[str], message: str) -> str:
        """A new commit. No hook runs, and no ref moves."""
        git = self
        if self.attempt("var", "GIT_COMMITTER_IDENT", codes=(0, 128))[0]:  # nobody has told git who they are
            name = "fourstate"
            email = "fourstate@localhost"
            git = self.with_env(
                GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_COMMITTER_NAME=name, GIT_COMMITTER_EMAIL=email
            )
        options = [word for parent in parents for word in ("-p", parent)]
        return git("commit-tree", *options, tree, input=message.replace("\0", "") + "\n")


def shown(text: str) -> str:
    """git's output as text that a log can hold."""
    return os.fsencode(text).decode(errors="backslashreplace")


def how_changed(status: str) -> str:
    return {"A": "added", "D": "deleted"}.get(status, "modified")


def changed_files(name_status: str) -> list[tuple[str, str]]:
    """Each path in the output of `--name-status -z`, with how it changed."""
    fields = name_status.split("\0")
    return [(path, how_changed(status)) for status, path in zip(fields[::2], fields[1::2], strict=False)]

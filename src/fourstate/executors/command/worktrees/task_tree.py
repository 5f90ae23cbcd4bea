"""One task's worktree and branch."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fourstate.executors.command.worktrees import setup_files, trash
from fourstate.executors.command.worktrees.extras import Extras, after_setup, is_a_repository, stamp_of, stamps_of
from fourstate.executors.command.worktrees.ignored import ignored_files
from fourstate.executors.command.worktrees.repository import Repository
from fourstate.system import disk
from fourstate.system.git import GitError, shown

_BY_PRODUCTS = "by-products"
_MOST_BY_PRODUCT_BYTES = 100_000_000


class Placement(Struct):
    """What the log keeps about a task's tree."""

    branch: str
    folder: str
    base: str  # the commit that the task's own work begins from


class ByProducts(Struct):
    """Files that stay off the branch, and the ref that has them."""

    ref: str
    paths: list[str]


class TaskTree:
    """A note beside the folder says that it is ready. A folder without one holds nothing worth keeping."""

    def __init__(self, repository: Repository, placement: Placement) -> None:
        self.repository = repository
        self.placement = placement
        self._branch = placement.branch
        self._git = repository.git.inside(placement.folder)
        self._note = Path(placement.folder).with_name(f".{os.path.basename(placement.folder)}.ready")

    @property
    def exists(self) -> bool:
        return self._note.exists() and os.path.isdir(self.placement.folder)

    def make(self, commit: str) -> None:
        """A new tree, with the branch at `commit`."""
        self.remove()
        repository = self.repository
        disk.make_folder(self._note.parent)
        with repository.locked():
            self.refuse_if_in_use_elsewhere()
            repository.move(self._branch, commit)
            repository.git("worktree", "add", "--no-checkout", self.placement.folder, self._branch)
        self._git("reset", "--quiet", "--hard")

    def mark_ready(self, *, was_set_up: bool) -> None:
        """From here on, what is in it is kept. A tree that is only for looking at is never marked."""
        self._write_note(after_setup(self._git) if was_set_up else Extras())

    def hide_setup_files(self, env: dict[bytes, bytes]) -> None:
        """From the git of a program that has this environment."""
        if self.exists and self._read_note().set_up_at:
            setup_files.name_the_list(self._git, env)

    def refuse_if_in_use_elsewhere(self) -> None:
        """Moving or deleting a branch that the user has checked out would upset their tree."""
        place = self.repository.checked_out_in(self._branch)
        if place and place != self.placement.folder:
            raise GitError(f"The branch {self._branch} is checked out in {place}. Switch to another branch there.")

    def remove(self) -> None:
        """Delete the folder. Its work must be committed by now, and its by-products are kept here."""
        self._remove(self._by_products() if self.exists else [], trash.delete)

    def _remove(self, by_products: list[str], delete: Callable[[str], None]) -> None:
        if by_products:
            commit = self._git.commit_tree(self._write_tree(by_products), ["HEAD"], "Files that stay off the branch")
            self.repository.keep(self._branch, commit, _BY_PRODUCTS)
        if self._note.exists():
            self._note.unlink()
            disk.sync_folder(self._note.parent)
        delete(self.placement.folder)
        with self.repository.locked():
            # It fails if the folder was never registered. Twice forced, it removes one that a kill left half made.
            self.repository.git.attempt("worktree", "remove", "-f", "-f", self.placement.folder, codes=(0, 128, 255))

    def delete_branch(self) -> None:
        with self.repository.locked():
            self.refuse_if_in_use_elsewhere()
            self.repository.move(self._branch, None)

    def clear_locks(self) -> None:
        """Remove the locks that a killed git left in this tree. Nothing of the task may be alive."""
        for lock in self._git.own_folder().glob("*.lock"):
            lock.unlink()
        with suppress(OSError):
            os.unlink(self.repository.shared_folder / "refs" / "heads" / f"{self._branch}.lock")

    def work(self) -> str | None:
        """A git tree or commit with all that the task has done so far, committed or not. No ref moves."""
        return self._write_tree(self._own_paths()) if self.exists else self.repository.tip(self._branch)

    def commit(self, message: str) -> str:
        """Put on the branch what the task left uncommitted, and return the branch's tip."""
        git = self._git
        self.clear_locks()
        head, tree_of_head = git("rev-parse", "HEAD", "HEAD^{tree}").split()
        paths = self._own_paths()
        tree = self._write_tree(paths)
        merged = self._resolved_merge(tree)
        tip = git.commit_tree(tree, [head, *merged], message) if merged or tree != tree_of_head else head
        if git.branch() != self._branch:
            self._return_to_branch(tip)
        elif tip != head:
            self.repository.move(self._branch, tip)
        if paths or merged:
            git("reset", "--quiet")
        return tip

    def _resolved_merge(self, tree: str) -> list[str]:
        """The other parent of a merge that the task began and did not commit.

        Not if conflict markers are left: with that parent, they would go into the user's branch without a conflict.
        """
        other = self._git.commit_of("MERGE_HEAD")
        if other is None or self._git("diff-tree", "-r", "--name-only", "-G^<<<<<<< ", "HEAD", tree):
            return []
        return [other]

    def _return_to_branch(self, tip: str) -> None:
        """The task went to a branch of its own making, and its work is where it ended up."""
        left_behind = self.repository.tip(self._branch)
        if left_behind and not self._git.contains(tip, left_behind):
            self.repository.keep(self._branch, left_behind, "left-behind")
        self.repository.move(self._branch, tip)
        self._git("symbolic-ref", "HEAD", f"refs/heads/{self._branch}")

    def set_aside_new_files(self) -> None:
        """Files that are untracked now are a checker's by-products, and stay off the branch."""
        untracked = self._git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
        extras = self._read_note()
        of_checkers = stamps_of(self._git, [path for path in untracked if not extras.came_from_setup(path)])
        if of_checkers != extras.of_checkers:
            self._write_note(replace(extras, of_checkers=of_checkers))

    def put_away(self, message: str, delete: Callable[[str], None] = trash.delete) -> str:
        """Commit the work and remove the folder, unless it holds what no ref should. Returns the tip."""
        tip = self.commit(message)
        by_products = self._by_products()
        size = sum(stamp_of(self._git, path)[0] for path in by_products)
        if size <= _MOST_BY_PRODUCT_BYTES and not self._has_inner_repository(tip):
            self._remove(by_products, delete)
        return tip

    def kept_by_products(self) -> ByProducts | None:
        """Those that were kept when the tree was last put away, unless the branch has moved since."""
        git = self.repository.git
        ref = self.repository.last_kept(self._branch, _BY_PRODUCTS)
        if ref is None or self.exists or git.commit_of(f"{ref}^") != self.repository.tip(self._branch):
            return None
        return ByProducts(
            ref, git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", f"{ref}^", ref).split("\0")[:-1]
        )

    def by_product_names(self) -> list[str]:
        kept = self.kept_by_products()
        return [shown(path) for path in kept.paths] if kept else []

    def bring_back(self, kept: ByProducts) -> None:
        """Put them in a tree that was made again. They still stay off the branch."""
        with self._git.with_private_index() as git:
            git("read-tree", kept.ref)
            git("checkout-index", "--force", "-z", "--stdin", input="".join(f"{path}\0" for path in kept.paths))
        self.set_aside_new_files()

    def ignored_since(self, moment: float) -> list[str]:
        """The files that git ignores, and that were written after that time."""
        return [shown(path) for path in ignored_files(self._git) if stamp_of(self._git, path)[1] > moment * 1e9]

    def _by_products(self) -> list[str]:
        """The new files of checkers, and what the task wrote among ignored files and in setup's folders."""
        extras = self._read_note()
        paths = [path for path in ignored_files(self._git) if not extras.is_as_setup_left_it(self._git, path)]
        paths += extras.written_in_folders(self._git)
        if extras.of_checkers:
            paths += [path for path in self._git.uncommitted() if shown(path) in extras.of_checkers]
        return paths

    def _has_inner_repository(self, tip: str) -> bool:
        changed = self._git("diff-tree", "-r", "-z", "--name-only", self.placement.base, tip).split("\0")[:-1]
        extras = self._read_note()
        paths = [*changed, *(path for path in self._git.uncommitted() if not extras.came_from_setup(path))]
        return any(is_a_repository(self._git, path) for path in paths) or extras.has_inner_commits(self._git)

    def _own_paths(self) -> list[str]:
        extras = self._read_note()
        paths = (path for path in self._git.uncommitted() if not extras.is_as_setup_left_it(self._git, path))
        return [path for path in paths if extras.of_checkers.get(shown(path)) != stamp_of(self._git, path)]

    def _write_tree(self, paths: list[str]) -> str:
        if not paths:
            return self._git("rev-parse", "HEAD^{tree}")
        files = [path for path in paths if not self._is_unborn_repository(path)]
        with self._git.with_private_index() as git:
            git("read-tree", "HEAD")
            git(
                "update-index",
                "--add",
                "--remove",
                "--replace",
                "-z",
                "--stdin",
                input="".join(f"{path}\0" for path in files),
            )
            return git("write-tree")

    def _is_unborn_repository(self, path: str) -> bool:
        inner = self._git.inside(os.path.join(self.placement.folder, path))
        return is_a_repository(self._git, path) and inner.commit_of("HEAD") is None

    def _read_note(self) -> Extras:
        return msgspec.json.decode(self._note.read_bytes(), type=Extras)

    def _write_note(self, extras: Extras) -> None:
        disk.write_file(self._note, msgspec.json.encode(extras))

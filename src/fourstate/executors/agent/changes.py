"""Whether an agent changed anything. Its events say only whether it may have."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from msgspec.structs import replace

from fourstate.agents.conversation import Conversation
from fourstate.executors.command.phases import CommandAttempt

_LONGEST_SEARCH = 2.0
_CLOCK_SLACK = 0.02  # files are stamped from a coarser clock
_MOST_NAMED = 5
_NOT_ITS_WORK = (".git", ".fourstate")


def with_tree_noted(attempt: CommandAttempt, conversation: Conversation) -> Conversation:
    """Before a request's first attempt, note what the task's tree holds."""
    if conversation.asked_of or not attempt.tree_content:
        return conversation
    return replace(conversation, asked_of=attempt.tree_content())


def with_changes_noted(attempt: CommandAttempt, conversation: Conversation) -> Conversation:
    """Once a request has been carried out."""
    changed = has_changed(attempt, conversation)
    ignored = attempt.ignored_since(conversation.asked_at) if attempt.ignored_since and not changed else []
    return replace(conversation, changed=changed, ignored=tuple(ignored[:_MOST_NAMED]))


def has_changed(attempt: CommandAttempt, conversation: Conversation) -> bool:
    """By the latest request. In a folder that tasks share, another's change may pass for this one's."""
    if attempt.tree_content:
        return attempt.tree_content() != conversation.asked_of
    if not conversation.may_have_written:
        return False
    return _is_touched(attempt.folder or ".", conversation.asked_at - _CLOCK_SLACK)


def _is_touched(top: str, since: float) -> bool:
    """A folder that is too large to search counts as touched."""
    deadline = time.monotonic() + _LONGEST_SEARCH
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in _NOT_ITS_WORK]
        if time.monotonic() > deadline:
            return True
        for name in (".", *files):  # a folder's own time shows a deletion
            with suppress(OSError):
                if os.lstat(os.path.join(folder, name)).st_ctime >= since:
                    return True
    return False

"""The ids in a log's lists, kept as the text that the log has. Searching that is far quicker than decoding it.

The index is sure of two things: that an id was never listed, and that an id is on the list now. It doubts an id
that a person has removed or renamed, or that was last written before the list was last replaced. Only the fold
can say what became of those.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from fourstate.core.records import Listed
from fourstate.log import sealed
from fourstate.stores.base import Position
from fourstate.system import disk

_PAGE_BYTES = 250_000
_FEW = 32  # ids; for more, decoding every page is quicker than searching it for each
_DOUBTED = ""  # in place of a token


class Entry(Struct, array_like=True):
    """The ids of one record."""

    number: int
    token: str
    after: Position  # the record is soon after this
    ids: Raw


class Found(NamedTuple):
    listed: dict[str, Entry]  # each with its latest row
    has_doubts: bool


class IdIndex(Struct):
    """Full pages of entries are files, named by what they hold, so that two writers never disagree."""

    pages: list[str] = []
    open_page: list[Entry] = []
    open_bytes: int = 0
    entries: int = 0
    most_tasks: int = 0  # the batch has no more than this
    unlisted: set[str] = set()  # tokens of rows that no list has followed
    list_token: str | None = None  # of the latest list that replaced the one before
    listed_after: int = 0  # how many entries there were by then

    def note_rows(self, folder: str, token: str, after: Position, ids: bytes) -> None:
        self.unlisted.add(token)
        self.most_tasks += ids.count(b",") + 1
        self._note(folder, token, after, ids)

    def note_list(self, listed: Listed) -> None:
        self.unlisted.discard(listed.token)
        if not listed.added and (listed.layout is not None or not listed.extends):
            self.list_token = listed.token
            self.listed_after = self.entries

    def doubt(self, folder: str, ids: list[str]) -> None:
        self._note(folder, _DOUBTED, Position(), msgspec.json.encode(ids))

    def _note(self, folder: str, token: str, after: Position, ids: bytes) -> None:
        self.entries += 1
        self.open_page.append(Entry(self.entries, token, after, Raw(ids)))
        self.open_bytes += len(ids)
        if self.open_bytes > _PAGE_BYTES:
            body = msgspec.json.encode(self.open_page)
            name = f"{self.entries}-{crc32(body):08x}"
            disk.make_folder(folder)
            sealed.write(f"{folder}/{name}", body)
            self.pages.append(name)
            self.open_page = []
            self.open_bytes = 0

    def find(self, folder: str, ids: set[str]) -> Found:
        """Raises OSError or ValueError if a page is gone or altered."""
        latest: dict[str, Entry] = {}
        for entry in self._entries(folder, needles=[*map(msgspec.json.encode, ids)] if len(ids) <= _FEW else []):
            if hits := ids.intersection(msgspec.json.decode(entry.ids)):
                if entry.token == _DOUBTED:
                    return Found({}, has_doubts=True)
                latest.update(dict.fromkeys(hits, replace(entry, ids=Raw())))
        return Found(latest, has_doubts=not all(map(self._is_on_the_list, latest.values())))

    def first_id(self, folder: str) -> str | None:
        """The earliest id that the list as it stands was given, if there is one."""
        entries = filter(self._is_on_the_list, self._entries(folder))
        return next((id for entry in entries for id in msgspec.json.decode(entry.ids)), None)

    def _is_on_the_list(self, entry: Entry) -> bool:
        if entry.token == _DOUBTED or entry.token in self.unlisted:
            return False
        return entry.token == self.list_token or entry.number > self.listed_after

    def _entries(self, folder: str, needles: Sequence[bytes] = ()) -> Iterator[Entry]:
        """With `needles`, the full pages that hold none are passed over."""
        for name in self.pages:
            page = bytes(sealed.read(f"{folder}/{name}"))
            if not needles or any(needle in page for needle in needles):
                yield from msgspec.json.decode(page, type=list[Entry])
        yield from self.open_page

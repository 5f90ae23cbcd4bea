"""The two files into which a client writes. A pipe would break with the runner, and lose what the agent did next."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from fourstate.agents.client import Client

_CHUNK = 1 << 18


def events_file(token: str) -> str:
    """Under the batch's folder."""
    return f"output/{token}.events"


class Streams:
    def __init__(self, folder: str, events: str) -> None:
        self.events = Path(folder, "output", Path(events).name)  # the log cannot point anywhere else
        self.log = self.events.with_suffix(".stderr")
        self._read = {1: 0, 2: 0}

    def feed_more(self, client: Client) -> bool:
        """Give the client's reader the next piece. False if there is nothing new."""
        for fd, path in ((1, self.events), (2, self.log)):
            with suppress(FileNotFoundError), open(path, "rb") as file:
                file.seek(self._read[fd])
                if data := file.read(_CHUNK):
                    self._read[fd] += len(data)
                    client.feed(fd, data)
                    return True
        return False

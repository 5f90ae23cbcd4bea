"""What each agent client's command line and events mean. Nothing here starts a process.

A client is one adapter: a subclass of `Client` that turns its events into a `Transcript`.
"""

from __future__ import annotations

from fourstate.agents.claude import Claude
from fourstate.agents.client import Client
from fourstate.agents.codex import Codex
from fourstate.agents.gemini import Gemini
from fourstate.agents.opencode import Opencode

CLIENTS: dict[str, type[Client]] = {client.name: client for client in (Claude, Codex, Gemini, Opencode)}

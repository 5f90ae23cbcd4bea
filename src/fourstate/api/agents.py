"""What a run of agents adds to a run of commands, and the checks that come first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from fourstate.core.options import AGENT_NAMES
from fourstate.core.records import Work
from fourstate.core.spelling import either, option
from fourstate.errors import UsageError

if TYPE_CHECKING:
    from fourstate.executors.command.phases import Companion


def agent_work(work: Work, agent: str | None, prompt: str | None) -> Work:
    """An agent's prompt is what it gets on standard input, and the work's words are added to its command."""
    if agent is None:
        if prompt is not None:
            raise UsageError(f"{option('prompt')} needs {option('agent')}. For a command, use {option('stdin')}.")
        return work
    if agent not in AGENT_NAMES:
        raise UsageError(f"{option('agent')} cannot be {agent!r}: choose {', '.join(AGENT_NAMES)}.")
    if work.script is not None or work.lines_are_commands:
        words = either(command="Words for the client go after --", library="Give the client's words as a list")
        raise UsageError(f"{option('agent')} makes the command itself, so it takes no script. {words}.")
    if prompt is not None and work.stdin is not None:
        raise UsageError(f"{option('prompt')} and {option('stdin')} both give the prompt. Choose one.")
    return Work(words=work.words, stdin=work.stdin if prompt is None else prompt, then=work.then, agent=agent)


def companions_for(work: Work, options: Any, say: Callable[[str], None]) -> list[Companion]:
    _check(work, options)
    if work.agent is None:
        return _for_typed_client(work, options, say)
    from fourstate.executors.agent.companion import AgentCompanion
    from fourstate.executors.agent.fixing import Fixer

    companions: list[Companion] = [AgentCompanion(work.agent, options)]
    if options.get("fix"):
        companions.append(Fixer(options["fix"], work.then))
    return companions


def _check(work: Work, options: Mapping[str, Any]) -> None:
    for name in ("fix", "continue_"):
        if options.get(name) and work.agent is None:
            raise UsageError(f"{option(name)} goes on with an agent's conversation, so it needs {option('agent')}.")
    if options.get("fix") and not work.then:
        raise UsageError(f"{option('fix')} hands a check's output back to the agent. Give one with {option('then')}.")
    if work.agent and options.get("tty"):
        raise UsageError("--agent reads the client's events, so it does not go with --tty. Choose one.")


def _for_typed_client(work: Work, options: Any, say: Callable[[str], None]) -> list[Companion]:
    from fourstate.limits.clients import client_named, clients_in_script, pointer

    name = client_named(work.words)
    in_script = clients_in_script(work.script) if work.script else []
    if client := name or next(iter(in_script), None):
        say(pointer(client))
    if name is None or name not in AGENT_NAMES or options.get("no_limits") or options.get("tty"):
        return []
    from fourstate.agents import CLIENTS
    from fourstate.executors.agent.typed import TypedClient

    return [TypedClient(name, options)] if CLIENTS[name].prints_result(work.words) else []

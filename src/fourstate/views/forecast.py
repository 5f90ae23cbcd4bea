"""What a dry run found, in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.core.scheduling.forecast import Forecast
from fourstate.core.spelling import option
from fourstate.core.states import StopReason
from fourstate.views import notices
from fourstate.views.words import tasks


def in_words(forecast: Forecast, ledger: Ledger, options: Mapping[str, Any]) -> str:
    sentences = [f"{tasks(len(forecast.starts))} would run."]
    if forecast.stop:
        sentences.append(f"{tasks(forecast.shut_out)} would be left for a later run.")
    if forecast.stop and forecast.stop.reason == StopReason.UNTIL:
        sentences.append(f"The time given to {option('until')} has passed.")
    elif forecast.stop and forecast.stop.reason == StopReason.BUDGET:
        sentences.append(f"The {option('budget')} allows no more: {forecast.stop.detail}")
    elif ledger.amendments.paused:
        sentences.append(notices.paused_by_person(ledger.amendments.paused))
    elif ledger.pause:
        sentences.append(f"The batch is paused. {notices.pause(ledger.pause)}")
        if forecast.stop:
            sentences.append(notices.waiting(ledger.pause, options))
    if forecast.behind:
        sentences.append(f"Waiting for other tasks: {forecast.behind:,}.")
    if forecast.held:
        fate = "Held, and to be inspected" if "inspect" in options else "Held"
        sentences.append(f"{fate}: {forecast.held:,}.")
    sentences.append("Nothing was recorded.")
    return " ".join(sentences)

"""The options of a run, checked, and in the form in which they mean the same from any folder."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from fourstate.core.options import FLAGS, OPPOSED, check
from fourstate.core.spelling import option
from fourstate.errors import UsageError
from fourstate.stores import absolute


def settled(given: Mapping[str, Any], remembered: Mapping[str, Any] | None = None) -> Any:
    """The `given` options, on top of the `remembered` ones that they do not oppose. False turns one off."""
    chosen = {name: value for name, value in given.items() if value is not None and value != ()}
    for name in chosen.keys() & {"workspace", "flush"}:
        chosen[name] = chosen[name] and os.path.abspath(chosen[name])
    if isinstance(jobs := chosen.get("jobs"), str):
        try:
            chosen["jobs"] = job_count(jobs)
        except ValueError as why:
            raise UsageError(f"jobs cannot be {jobs!r}: {why}.") from None
    elif jobs == 0 and jobs is not False:  # it may come of a division, so it does not lift the limit
        raise UsageError('jobs cannot be 0: give 1 or more, or the text "0" for as many as possible.')
    if "also" in chosen:
        chosen["also"] = [absolute(address) for address in chosen["also"]]
    kept = {name: value for name, value in (remembered or {}).items() if name in FLAGS}
    for first, second in OPPOSED:
        if chosen.get(first) and chosen.get(second):
            raise UsageError(f"{option(first)} and {option(second)} do not go together. Choose one.")
        if chosen.get(first) or chosen.get(second):
            kept.pop(first, None)
            kept.pop(second, None)
    if chosen.get("tty"):
        kept.pop("jobs", None)
    options = {name: value for name, value in (kept | chosen).items() if value is not False and value != ""}
    check(options)
    refuse_jobs_with_tty(options)
    return options


def refuse_jobs_with_tty(options: Mapping[str, Any]) -> None:
    if options.get("tty") and options.get("jobs", 1) > 1:
        raise UsageError(f"--tty runs one task at a time, so it does not go with {option('jobs')}. Nothing changed.")


def job_count(text: str) -> int:
    """A number; 0 for as many as possible; or 50%, +1 or -1, counted from the number of cores."""
    found = re.fullmatch(r"([+-]?)([0-9]{1,9})|([0-9]{1,6}(?:\.[0-9]+)?)%", text)
    if not found:
        raise ValueError("give one such as 4, 50%, +1, or 0 for no limit")
    sign, number, percent = found.groups()
    if number and not sign and int(number):
        return int(number)
    from fourstate.system.capacity import core_count, most_jobs

    if percent:
        return max(1, int(core_count() * float(percent) / 100))
    return max(1, core_count() + int(sign + number)) if sign else most_jobs()


def settle_call_options(keywords: dict[str, Any]) -> None:
    """Check those that only functions and requests have, and put each in one form."""
    if "limit_on" in keywords:
        from fourstate.limits.own_limits import checked_tests

        keywords["limit_on"] = checked_tests(keywords["limit_on"])
    if "prices" in keywords:
        from fourstate.prices import PriceList

        keywords["prices"] = PriceList(keywords["prices"]).own_as_json

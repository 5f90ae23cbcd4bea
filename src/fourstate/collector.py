"""Sparing the garbage collector a walk through objects that are all alive."""

from __future__ import annotations

import gc


class CollectorPaused:
    """For an import or a long list, which make many objects and no garbage."""

    def __enter__(self) -> None:
        self._was_collecting = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if not gc.get_freeze_count():  # this moves the new objects to the oldest generation without a walk
            gc.freeze()
            gc.unfreeze()
        if self._was_collecting:
            gc.enable()

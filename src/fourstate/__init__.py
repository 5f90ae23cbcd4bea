"""Run a list of tasks and, after any cutoff, know the truth about each."""

TYPE_CHECKING = False  # importing `typing` would double the time of `import fourstate`
if TYPE_CHECKING:
    from fourstate.batch import Batch
    from fourstate.errors import Busy, Changed, DamagedLog, FourstateError, Incomplete, StoreError, UsageError
    from fourstate.executors.python.answers import RERUN, Answer, Done, Limit, Retry
    from fourstate.executors.python.attempt import Attempt, current
    from fourstate.executors.python.own_loop import Task
    from fourstate.executors.python.values import UnstorableValue
    from fourstate.library.reading import read
    from fourstate.library.report import Finished, Report
    from fourstate.version import __version__

__all__ = [
    "RERUN", "Answer", "Attempt", "Batch", "Busy", "Changed", "DamagedLog", "Done", "Finished", "FourstateError",
    "Incomplete", "Limit", "Report", "Retry", "StoreError", "Task", "UnstorableValue", "UsageError", "__version__",
    "current", "read",
]  # fmt: skip

_HOMES = {
    "batch": ("Batch",),
    "errors": ("Busy", "Changed", "DamagedLog", "FourstateError", "Incomplete", "StoreError", "UsageError"),
    "executors.python.answers": ("RERUN", "Answer", "Done", "Limit", "Retry"),
    "executors.python.attempt": ("Attempt", "current"),
    "executors.python.own_loop": ("Task",),
    "library.reading": ("read",),
    "library.report": ("Finished", "Report"),
    "executors.python.values": ("UnstorableValue",),
    "version": ("__version__",),
}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        import os
        from importlib import import_module

        from fourstate.collector import CollectorPaused

        if name == "dask":
            return import_module("fourstate.dask")
        if name not in __all__:
            raise AttributeError(f"module 'fourstate' has no attribute {name!r}")
        if os.name == "nt":
            raise ImportError("fourstate needs Linux or macOS. On Windows, run it in WSL.")
        home = next(module for module, names in _HOMES.items() if name in names)
        with CollectorPaused():
            found = globals()[name] = getattr(import_module(f"fourstate.{home}"), name)
        return found

    def __dir__() -> list[str]:
        return __all__

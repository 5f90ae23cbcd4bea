"""Which code is the user's own, and so is followed. Python's and installed packages' is known only by name."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from functools import lru_cache
from types import FrameType, FunctionType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__)) + os.sep
_INSTALLED = ("site-packages", "dist-packages")
_WRITTEN_BY_A_CLASS = ("__create_fn__", "namedtuple_")


class Ownership:
    def __init__(self, package: str | None = None) -> None:
        """`package` is the user's own even if it is installed, as a program in a container often is."""
        self._package = package

    def of_namespace(self, namespace: Mapping[str, Any]) -> bool:
        """Of a module, by its globals."""
        package = str(namespace.get("__name__")).partition(".")[0]
        if package in ("__main__", "__mp_main__", self._package):
            return True
        if package == "fourstate":
            return False
        place = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
        return _is_own_place(place) if isinstance(place, str) else package not in sys.stdlib_module_names

    def of_function(self, function: FunctionType) -> bool:
        code = function.__code__
        is_generated = code.co_qualname.startswith(_WRITTEN_BY_A_CLASS) or code.co_filename.startswith("<attrs")
        return not is_generated and self.of_namespace(function.__globals__)

    def of_class(self, cls: type) -> bool:
        if module := sys.modules.get(cls.__module__):
            # `make_dataclass` and the like give their own module as the class's.
            is_made = cls.__module__ in ("types", "abc") and not hasattr(module, cls.__name__)
            return (is_made and "__annotations__" in vars(cls)) or self.of_namespace(vars(module))
        package = sys.modules.get(str(cls.__module__).partition(".")[0])
        return package is None or self.of_namespace(vars(package))

    def of_import(self, module: str) -> bool:
        """Nothing is imported in order to tell."""
        package = module.partition(".")[0]
        if loaded := sys.modules.get(package):
            return self.of_namespace(vars(loaded))
        from importlib.util import find_spec

        spec = find_spec(package)
        if spec is None:
            return False
        file = spec.origin if spec.has_location else None
        places = spec.submodule_search_locations or ()
        return self.of_namespace({"__name__": package, "__file__": file, "__path__": places})


@lru_cache(maxsize=4096)
def _is_own_place(path: str) -> bool:
    is_installed = any(folder in _INSTALLED for folder in path.split(os.sep))
    return not is_installed and not os.path.realpath(path).startswith(_STANDARD_LIBRARY)


def calling_package() -> str | None:
    """The package of the code that has called fourstate."""
    frame: FrameType | None = sys._getframe()
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != "fourstate":
            return None if package in sys.stdlib_module_names else package
        frame = frame.f_back
    return None

"""What makes two functions the same work: their code, and all that it reads.

One walk goes from the function through its variables, its helpers and the user's modules. It gives an entry, a name
with a digest, to each setting and each piece of code that it meets. core/tasklist/fingerprints.py compares them.

It is made twice. The first time only finds what the code changes, such as a counter or a cache, which the second then
leaves out. Code can also change things in ways that reading it does not show. So once calls have been made the walk is
made again, and whatever differs by then is left out from then on.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from types import FunctionType, MethodType
from typing import Any

from fourstate.core.records import Work
from fourstate.core.secrets import HIDDEN, hide_secrets
from fourstate.core.tasklist.fingerprints import bytecode_part, has_source
from fourstate.executors.python.fingerprint.exclusions import Ignored, Mutations
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.fingerprint.parts import has_methods, part_at
from fourstate.executors.python.fingerprint.source import Scope, body_of, definition_of, names_in, nested
from fourstate.executors.python.fingerprint.uses import Access, Hop, uses_in
from fourstate.executors.python.fingerprint.walk import Named, Read, Walk
from fourstate.executors.python.functions import innermost, name_of

OWN_LOOP = "a loop over Batch.tasks"
_LONG_WORD_WITH_A_DIGIT = re.compile(r"(?<![\w+/-])(?=[\w+/-]*\d)[\w+/-]{20,}")


class Fingerprint:
    def __init__(self, function: Any, ignore: Iterable[str] = (), package: str | None = None) -> None:
        """`function` is None for a loop of the caller's own. `package` is the user's, even if it is installed."""
        self.function = function
        self.name = OWN_LOOP if function is None else name_of(innermost(function))
        self.own = Ownership(package)
        self.ignore = tuple(ignore)
        self.package = package
        self.ignored = Ignored(self.ignore)
        self.mutations = Mutations()
        self.files_read: set[str] = set()  # as of the latest walk
        # These are settings even if they differ after the calls: a person may have edited a file meanwhile, and a
        # model that was switched is another model.
        self.sure_settings: set[str] = set()
        self.item_classes: Iterable[type] = ()
        self._recorded_code: dict[str, str] = {}
        self._scopes: list[Scope] = []  # of the user's functions, nearest first

    def _root(self) -> Read:
        """An object that is called is its `__call__`, which may read only some of it."""
        call = part_at(self.function, Hop(Access.ATTRIBUTE, "__call__"), self.own)
        return Read(call if isinstance(call, MethodType) else self.function, self.name)

    def _item_methods(self) -> list[Read]:
        """An item's content is its own affair, but the code of its class is part of the work."""
        classes = sorted(filter(self.own.of_class, self.item_classes), key=lambda cls: cls.__name__)
        return [Read(cls, cls.__name__) for cls in classes if has_methods(cls, self.own)]

    def find_mutations(self, walk: Walk | None = None) -> None:
        walk = walk or Walk(self.own, self.mutations, self.ignored)
        walk.finds_mutations = True
        walk.skips_bulk = True
        walk.start_at(self._root())
        self.files_read = walk.files_read
        self.sure_settings = walk.files_surely_read | walk.switches
        self._scopes = walk.scopes

    def paths_built(self) -> set[str]:
        """Those that it makes from its item. Ask after `entries`."""
        if not any(definition_of(scope.function) for scope in self._scopes):
            return set()  # they are found in its source
        from fourstate.executors.python.fingerprint.item_paths import paths_built

        return paths_built(innermost(self.function), self._scopes, self.own, self.item_classes)

    def entries(self) -> dict[str, str]:
        """As things stand now."""
        if self.function is None:
            return {}
        self.find_mutations()
        walk = Walk(self.own, self.mutations, self.ignored)
        walk.recorded_code = self._recorded_code
        return walk.start_at(self._root(), *self._item_methods())

    def of_client(self, client: object) -> dict[str, str]:
        return Walk(self.own, self.mutations, self.ignored).start_at(Read(client, "client"))

    def mentions(self, column: str) -> bool:
        """Whether its code or its settings have the column's name, alone or as a template's field."""
        texts = _Texts(self)
        texts.start_at(self._root())
        return any(text == column or f"{{{column}" in text for text in texts.found)

    def columns_read(self) -> set[Any] | None:
        """Of its row, if it does nothing with that but take cells by name."""
        if not isinstance(self.function, FunctionType):
            return None
        code = self.function.__code__
        if not code.co_argcount or {"locals", "vars", "eval"} & names_in(code):
            return None
        paths = [use.path for use in uses_in(code).uses if use.name == code.co_varnames[0] and not use.is_global]
        if any(not path or path[0].access == Access.ATTRIBUTE for path in paths):
            return None
        return {path[0].key for path in paths}

    def work(self, version: object = None, before: Work | None = None) -> Work:
        """What was recorded `before` only saves time."""
        recorded = (before and before.fingerprint) or {}
        self._recorded_code = {bytecode_part(one): one for one in recorded.values() if has_source(one)}
        inner = innermost(self.function)
        return Work(
            function=self.name,
            code=_for_the_log(body_of(inner)) if isinstance(inner, FunctionType) else None,
            version=None if version is None else str(version),
            fingerprint=self.entries(),
        )


class _Texts(Walk):
    """Gathers the texts in a function's code and settings."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        super().__init__(fingerprint.own, fingerprint.mutations, fingerprint.ignored)
        self.skips_bulk = True
        self.found: set[str] = set()

    def text(self, text: str, name: str) -> None:
        self.found.add(text)

    def own_function(self, function: FunctionType, name: str, given: list[Named], keywords: dict[str, Any]) -> None:
        codes = [function.__code__, *(inner for _, inner in nested(function.__code__))]
        for code in codes:
            self.whole([constant for constant in code.co_consts if isinstance(constant, str | tuple)], name)
        super().own_function(function, name, given, keywords)


def _for_the_log(code: str) -> str:
    """It is only shown to people, so it can spare whatever may be a key."""
    return _LONG_WORD_WITH_A_DIGIT.sub(HIDDEN, hide_secrets(code))

"""A set of integers that is short to record, since most are neighbours."""

from __future__ import annotations

from bisect import bisect_right
from math import inf

_MOST = 10_000  # past that, one span covers them all


class Spans:
    def __init__(self, spans: list[list[int]]) -> None:
        """Each is a first and a last number. They are in order."""
        self.spans = spans

    def __contains__(self, number: int) -> bool:
        after = bisect_right(self.spans, [number, inf])
        return after > 0 and number <= self.spans[after - 1][1]

    def joined(self, numbers: list[int]) -> list[list[int]]:
        """Spans that cover these and `numbers`."""
        first, last = min(numbers), max(numbers)
        distinct = set(numbers)
        more = [[first, last]] if len(distinct) == last - first + 1 else [[number, number] for number in distinct]
        spans: list[list[int]] = []
        for first, last in sorted(self.spans + more):
            if spans and first <= spans[-1][1] + 1:
                spans[-1][1] = max(spans[-1][1], last)
            else:
                spans.append([first, last])
        return spans if len(spans) <= _MOST else [[spans[0][0], spans[-1][1]]]

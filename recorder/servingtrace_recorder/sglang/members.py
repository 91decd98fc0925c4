"""Who is in each step. A steady batch costs one comparison of lists, whatever its size."""

from __future__ import annotations

from bisect import bisect_left
from itertools import compress
from operator import sub
from typing import Any

from ..batches import Batch
from ..scheduler import Load, SchedulerLines
from ..stream import Stream
from .speculation import Speculation


class Members:
    def __init__(
        self, names: dict[Any, str], mixes: bool, speculation: Speculation | None, stream: Stream, lines: SchedulerLines
    ) -> None:
        self._names, self._speculation, self._defer, self._lines = names, speculation, stream.defer, lines
        # An engine that mixes prefills into its steps puts new members first. The lines need them last.
        self._mixes = mixes
        # The lines' batch, in the engine's order. It is empty unless each member is sure to decode from where it is.
        self._steady: list[Any] = []
        # Its members have numbers that ascend along it, since searching a list of requests is slow.
        self._order: list[int] = []
        self._numbers: dict[Any, int] = {}

    def leave(self, request: Any) -> None:
        """The request has ended."""
        if request in self._numbers:
            at = bisect_left(self._order, self._numbers.pop(request))
            del self._steady[at], self._order[at]

    def unsettle(self) -> None:
        """A member goes back to the queue, or a step may have been missed."""
        self._steady, self._order, self._numbers = [], [], {}

    def note(self, start: int, now: int, batch: Any, prefilling: int, load: tuple[int, int, float]) -> None:
        """Takes a step whose first so many members prefill."""
        steady, requests = self._steady, batch.reqs
        joining = len(requests) - len(steady)
        if not steady or joining < prefilling:
            self._note_whole(start, now, batch, prefilling, load)
            return
        first, number = (0, self._order[0] - joining) if self._mixes else (len(steady), self._order[-1] + 1)
        last, names = first + joining, []
        # In place: a copy would touch every request's reference count.
        steady[first:first] = requests[first:last]
        if steady != requests:
            self._note_whole(start, now, batch, prefilling, load)
            return
        for at in range(first, last):
            self._order.insert(at, number)
            self._numbers[requests[at]], number = number, number + 1
            names.append(self._names.get(requests[at]))
        ends = batch.seq_lens_cpu[first:last].tolist() if joining else []
        counts = batch.extend_lens[first:last] if prefilling else None
        self._defer(self._write_joining, start, now, load, names, ends, counts)
        if None in names:
            self.unsettle()

    def _note_whole(self, start: int, now: int, batch: Any, prefilling: int, load: tuple[int, int, float]) -> None:
        requests, apart = batch.reqs, prefilling == len(batch.reqs)
        names = list(map(self._names.get, requests))
        self._defer(self._write_whole, start, now, load, apart, names, *self._sizes(batch, prefilling))
        if apart and not self._mixes:
            return  # The lines' batch sits it out, and stays as it is.
        if apart or self._speculation or None in names:
            self.unsettle()
        else:
            self._steady, self._order = requests[:], list(range(len(requests)))
            self._numbers = dict(zip(requests, self._order))

    def _sizes(self, batch: Any, prefilling: int) -> tuple[list[int], list[int] | None]:
        """Returns how far the step takes its members, and their tokens in it, or None if all have one."""
        if self._speculation and not prefilling:
            return self._speculation.ends(batch.reqs), [self._speculation.width] * len(batch.reqs)
        ends = batch.seq_lens_cpu.tolist()
        if self._speculation:
            self._speculation.note_prefill(batch.reqs, ends)
        return ends, batch.extend_lens[:] if prefilling else None

    def _write_joining(self, start: int, now: int, load: Any, *members: Any) -> None:
        self._lines.went_on(start, now, self._batch(*members), Load(*load))

    def _write_whole(self, start: int, now: int, load: Any, apart: bool, *members: Any) -> None:
        batch = self._batch(*members)
        if batch.ids:
            self._lines.scheduled(start, now, batch, Load(*load), apart)

    def _batch(self, names: list[Any], ends: list[int], counts: list[int] | None) -> Batch:
        if self._mixes:
            names, ends, counts = names[::-1], ends[::-1], counts and counts[::-1]
        if None in names:  # The engine still runs a request that it has ended.
            ends, counts = list(compress(ends, names)), counts and list(compress(counts, names))
            names = list(filter(None, names))
        if counts is None:
            return Batch(names, [end - 1 for end in ends], dict.fromkeys(names, 1), len(names))
        return Batch(names, list(map(sub, ends, counts)), dict(zip(names, counts)), sum(counts))

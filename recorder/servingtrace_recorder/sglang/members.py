"""Who is in each step. A steady batch costs one comparison of lists, whatever its size."""

from __future__ import annotations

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
        self._order = -1 if mixes else 1
        # The lines' batch, if each of its members is sure to decode from where it stands. Otherwise it is empty.
        self._steady: list[Any] = []

    def leave(self, request: Any) -> None:
        """The request has ended."""
        if request in self._steady:
            self._steady.remove(request)

    def unsettle(self) -> None:
        """A member goes back to the queue, or a step may have been missed."""
        self._steady = []

    def note(self, start: int, now: int, batch: Any, prefilling: int, load: tuple[int, int, float]) -> None:
        """Takes a step whose first so many members prefill."""
        steady, requests, order = self._steady, batch.reqs, self._order
        joining = len(requests) - len(steady)
        if order > 0:
            new, stay = slice(len(steady), None), requests[: len(steady)] if joining else requests
        else:
            new, stay = slice(joining), requests[: joining - 1 if joining else None : -1]
        goes_on = bool(steady) and joining >= prefilling and stay == steady
        part, apart = new if goes_on else slice(None), prefilling == len(requests)
        members = requests[part][::order]
        names = list(map(self._names.get, members))
        self._defer(
            self._write, start, now, load, goes_on, apart, names, *self._sizes(batch, members, part, prefilling)
        )
        if apart and order > 0:
            return  # The lines' batch sits it out, and stays as it is.
        if apart or self._speculation or None in names:
            self.unsettle()
        elif goes_on:
            steady += members
        else:
            self._steady = members

    def _sizes(self, batch: Any, members: list[Any], part: slice, prefilling: int) -> tuple[list[int], Any]:
        """Returns how far the step takes some members, and their tokens in it, or None if all have one."""
        if not members:
            return [], None
        if self._speculation and not prefilling:
            return self._speculation.ends(members), [self._speculation.width] * len(members)
        ends = batch.seq_lens_cpu[part].tolist()[:: self._order]
        if self._speculation:
            self._speculation.note_prefill(members, ends)
        return ends, batch.extend_lens[part][:: self._order] if prefilling else None

    def _write(self, start: int, now: int, load: Any, goes_on: bool, apart: bool, *members: Any) -> None:
        batch = _batch(*members)
        if goes_on:
            self._lines.went_on(start, now, batch, Load(*load))
        elif batch.ids:
            self._lines.scheduled(start, now, batch, Load(*load), apart)


def _batch(names: list[Any], ends: list[int], counts: list[int] | None) -> Batch:
    if None in names:  # The engine still runs a request that it has ended.
        ends, counts = list(compress(ends, names)), counts and list(compress(counts, names))
        names = list(filter(None, names))
    if counts is None:
        return Batch(names, [end - 1 for end in ends], dict.fromkeys(names, 1), len(names))
    return Batch(names, list(map(sub, ends, counts)), dict(zip(names, counts)), sum(counts))

"""The lines of one scheduler or front end, cut into files that can each be read alone."""

from __future__ import annotations

import functools
import itertools
import socket
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from . import folder, hooks
from .writer import Part, Writer, encode

VERSION = 2

_numbers = itertools.count(1)


class Origin(NamedTuple):
    """What each part's header says of the engine."""

    engine: str
    engine_version: str
    # The data-parallel rank.
    rank: int | None = None
    # By the engine's own flags, without their dashes.
    settings: Mapping[str, str | int | float | bool] | None = None


def setting(owner: Any, place: str) -> Any:
    """Returns the attribute at a dotted path, or None."""
    try:
        return attrgetter(place)(owner)
    except AttributeError:
        return None  # Not in this version, or not in use.


def settings_of(owner: Any, places: Mapping[str, str]) -> dict[str, str | int | float | bool]:
    """Returns Origin.settings, given where the engine keeps the value of each flag."""
    values = {flag: setting(owner, place) for flag, place in places.items()}
    return {flag: value for flag, value in values.items() if isinstance(value, (str, int, float))}


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _call(function: Callable[..., None], *args: Any) -> None:
    function(*args)


class Stream:
    """Hooks call defer, write and lose. The rest is for the calls that they defer."""

    def __init__(self, writer: Writer, origin: Origin) -> None:
        # Counts the parts. What a line defines holds only within its part.
        self.part = 0
        self._writer, self._origin, self._number = writer, origin, next(_numbers)
        self._file = Part("", {})
        self._pid = self._room = self._stale_at = 0
        self._lost = False
        # defer(function, *args) has the formatting thread make that call. The arguments must not change afterwards.
        self.defer = functools.partial(writer.defer, hooks.Watcher(self, self._note_loss).guard(_call))

    def write(self, now: int, kind: str, **fields: Any) -> None:
        """Leaves out the fields that are None."""
        self.defer(self._write, now, kind, fields)

    def lose(self) -> None:
        """Has the next part say that lines are missing before it."""
        self.defer(self._note_loss)

    def _write(self, now: int, kind: str, fields: dict[str, Any]) -> None:
        if self.ready(now):
            self.put(encode(_known({"t": now, "k": kind, **fields})) + "\n")

    def ready(self, now: int) -> bool:
        """Returns whether a line can be put. It may start a new part."""
        if self._writer.full():
            self._note_loss()
            return False
        if self._lost or self._file.failed or self._room <= 0 or now > self._stale_at or self._pid != self._writer.pid:
            self._begin_part(now)
        self._stale_at = now + folder.IDLE * 10**9
        return True

    def put(self, line: str) -> None:
        self._room -= len(line)
        self._writer.put(self._file, line)

    def _note_loss(self) -> None:
        self._lost = True

    def _begin_part(self, now: int) -> None:
        settings, self._pid = self._writer.settings, self._writer.pid
        header = {
            "t": now,
            "k": "header",
            "format": "servingtrace-recorder",
            "version": VERSION,
            "run": settings.run,
            "host": socket.gethostname(),
            "pid": self._pid,
            "stream": self._number,
            "lost": self._lost or None,
            **self._origin._asdict(),
        }
        self.part += 1
        self._file = Part(folder.part_path(settings, self._number, self.part), _known(header), self._file)
        self._room, self._lost = settings.part_size, False

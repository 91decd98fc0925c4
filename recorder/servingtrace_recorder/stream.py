"""The lines of one scheduler or front end, cut into files that can each be read alone."""

from __future__ import annotations

import itertools
import re
import socket
import sys
from typing import Any

from . import folder
from .writer import Part, Writer, encode

VERSION = 1

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_numbers = itertools.count(1)


def traceparent(request: Any) -> str | None:
    """The header is a client's text: only what has the right form is recorded."""
    match = _TRACEPARENT.match((getattr(request, "trace_headers", None) or {}).get("traceparent", ""))
    return match[0] if match else None


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


class Stream:
    """For one thread at a time, like the object that it records."""

    def __init__(self, writer: Writer, rank: int | None = None) -> None:
        # The short names by which the current part knows requests.
        self.refs: dict[str, str] = {}
        self._next_ref = 0
        self._writer, self._rank, self._number = writer, rank, next(_numbers)
        self._part = Part("", {})
        self._pid = self._parts = self._room = self._stale_at = 0
        self._lost = False

    def write(self, now: int, kind: str, **fields: Any) -> None:
        if self.ready(now):
            self.put(encode(_known({"t": now, "k": kind, **fields})) + "\n")

    def ready(self, now: int) -> bool:
        """Returns whether a line can be put. It may start a new part, which empties refs."""
        if self._writer.full():
            self.lose()
            return False
        if self._lost or self._part.failed or self._room <= 0 or now > self._stale_at or self._pid != self._writer.pid:
            self._begin_part(now)
        self._stale_at = now + folder.IDLE * 10**9
        return True

    def put(self, line: str) -> None:
        self._room -= len(line)
        self._writer.put(self._part, line)

    def lose(self) -> None:
        """Has the next part say that lines are missing before it."""
        self._lost = True

    def name(self, request_id: str) -> int:
        self._next_ref += 1
        self.refs[request_id] = str(self._next_ref)
        return self._next_ref

    def _begin_part(self, now: int) -> None:
        settings, self._pid = self._writer.settings, self._writer.pid
        header = {
            "t": now,
            "k": "header",
            "format": "servingtrace-recorder",
            "version": VERSION,
            "engine": "vllm",
            "engine_version": str(getattr(sys.modules.get("vllm"), "__version__", "")),
            "run": settings.run,
            "host": socket.gethostname(),
            "pid": self._pid,
            "stream": self._number,
            "rank": self._rank,
            "lost": self._lost or None,
        }
        self._parts += 1
        self._part = Part(folder.part_path(settings, self._number, self._parts), _known(header), self._part)
        self._room, self._next_ref, self._lost = settings.part_size, 0, False
        self.refs.clear()

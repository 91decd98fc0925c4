"""Hooks into a decode server's queue of requests that wait for their KV cache."""

from __future__ import annotations

from time import time_ns
from typing import Any

from .. import hooks
from ..scheduler import SchedulerLines
from ..stream import Stream
from .requests import Requests


class Transfers:
    def __init__(
        self, queue: Any, requests: Requests, watcher: hooks.Watcher, stream: Stream, lines: SchedulerLines
    ) -> None:
        self._names, self._defer, self._lines = requests.names, stream.defer, lines
        self._waiting: set[Any] = set()
        watcher.watch_on(queue, extend=(self._allocated, None), pop_transferred=(None, self._transferred))

    def _allocated(self, decode_reqs: list[Any]) -> None:
        for entry in decode_reqs:
            if name := self._names.get(entry.req):
                self._waiting.add(entry.req)
                self._defer(self._lines.fetching, time_ns(), name, entry.req.cache_protected_len, True)

    def _transferred(self, requests: list[Any]) -> None:
        for request in requests:
            self.end_wait(time_ns(), request)

    def end_wait(self, now: int, request: Any) -> None:
        if request in self._waiting:
            self._waiting.remove(request)
            self._defer(self._lines.fetched, now, self._names[request])

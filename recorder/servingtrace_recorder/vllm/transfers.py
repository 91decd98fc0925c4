"""Hooks into the scheduler's KV connector, which brings cached tokens from elsewhere."""

from __future__ import annotations

from typing import Any

from .. import hooks
from ..scheduler import SchedulerLines
from ..stream import Stream


class Transfers:
    def __init__(self, connector: Any, watcher: hooks.Watcher, stream: Stream, lines: SchedulerLines) -> None:
        self._defer, self._lines = stream.defer, lines
        # The local hits of the request that the scheduler last asked about.
        self._local_tokens = 0
        # The requests that got blocks for remote tokens in this pass, with their local hits.
        self._allocated: list[tuple[Any, int]] = []
        self._waiting: set[str] = set()
        watcher.watch_on(
            connector,
            get_num_new_matched_tokens=(self._asking, None),
            update_state_after_alloc=(self._allocating, None),
        )

    def _asking(self, request: Any, num_computed_tokens: int, *_: Any, **__: Any) -> None:
        self._local_tokens = num_computed_tokens

    def _allocating(self, request: Any, blocks: Any, num_external_tokens: int, *_: Any, **__: Any) -> None:
        if num_external_tokens:
            self._allocated.append((request, self._local_tokens))

    def note_pass(self, now: int) -> None:
        """Only after the pass does a request's status show whether it waits."""
        while self._allocated:
            request, local_tokens = self._allocated.pop(0)
            waits = request.status.name == "WAITING_FOR_REMOTE_KVS"
            if waits:
                self._waiting.add(request.request_id)
            self._defer(self._lines.fetching, now, request.request_id, local_tokens, waits)

    def note_result(self, now: int, result: Any) -> None:
        for request_id in getattr(result.kv_connector_output, "finished_recving", None) or ():
            self.end_wait(now, request_id)

    def end_wait(self, now: int, request_id: str) -> None:
        if request_id in self._waiting:
            self._waiting.remove(request_id)
            self._defer(self._lines.fetched, now, request_id)

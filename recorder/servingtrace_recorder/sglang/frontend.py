"""Hooks into the tokenizer manager, which is the front end of SGLang's server and of its Engine."""

from __future__ import annotations

import os
from itertools import compress, count
from time import perf_counter, time_ns
from typing import Any

from .. import headers, hooks
from ..frontend import FrontEndLines
from ..stream import Stream
from ..writer import Writer
from . import facts

# The attribute of a prompt that holds its call's id, arrival and number of choices. Each choice is a copy of it.
_CALL = "servingtrace_call"
# A client can state the arrival itself. One that is longer ago than this is on another clock.
MAX_AGE = 3600


def install(manager_class: Any, writer: Writer) -> None:
    """The hooks go on the class, since a manager puts some of its methods into a table as it is made."""
    FrontEndHooks(manager_class, writer)


def _arrival(state: Any) -> int:
    age = perf_counter() - state.time_stats.created_time
    return time_ns() - (int(age * 1e9) if 0 < age < MAX_AGE else 0)


class FrontEndHooks:
    def __init__(self, manager_class: Any, writer: Writer) -> None:
        stream = Stream(writer, facts.origin())
        self._lines = FrontEndLines(stream)
        # The requests that were sent to the engine and have not been answered.
        self._open: set[str] = set()
        hooks.Watcher(manager_class, stream.lose).watch(
            _handle_batch_request=(self._splitting, None),
            _send_one_request=(self._sending, None),
            _send_batch_request=(self._sending_several, None),
            _handle_batch_output=(self._taking_output, None),
            _handle_abort_req=(self._taking_abort, None),
            _discard_pending_req_states=(self._giving_up, None),
        )

    def _splitting(self, manager: Any, call: Any, *_: Any, **__: Any) -> None:
        """The choices of a call run under new ids, after a request without output that caches their prompt."""
        choices = getattr(call, "parallel_sample_num", 1)
        if choices > 1:
            for rid in call.rid[: call.batch_size]:
                state = manager.rid_to_state[rid]
                setattr(state.obj, _CALL, (os.urandom(16).hex(), _arrival(state), choices))

    def _sending_several(self, manager: Any, tokenized_objs: list[Any]) -> None:
        for request in tokenized_objs:
            self._sending(manager, request)

    def _sending(self, manager: Any, tokenized_obj: Any) -> None:
        rid = tokenized_obj.rid
        state = manager.rid_to_state.get(rid)
        if state is None or facts.is_health_check(rid):
            return
        call, arrival, choices = getattr(state.obj, _CALL, None) or (None, _arrival(state), 1)
        if facts.side(manager):
            call = facts.call_of_halves(tokenized_obj) or call
        trace_headers = getattr(state.obj, "external_trace_header", None) or {}
        name = facts.name(rid)
        self._open.add(rid)
        self._lines.arrived(name, arrival, choices, headers.traceparent(str(trace_headers.get("traceparent"))), call)
        # Without streaming, the engine holds output back, so its coming says nothing of the first token.
        self._lines.opened(name, gets_each_output=getattr(tokenized_obj, "stream", False))

    def _taking_output(self, _: Any, recv_obj: Any) -> None:
        now, rids = time_ns(), recv_obj.rids
        outputs = getattr(recv_obj, "completion_tokens", None)  # Embeddings have none.
        awaiting = self._lines.awaiting_output
        if awaiting and outputs:
            for rid in awaiting.intersection(compress(rids, outputs)):
                self._lines.got_first_output(now, rid)
        for at in compress(count(), recv_obj.finished_reasons):
            self._end(now, rids[at], facts.reason(recv_obj.finished_reasons[at]), outputs[at] if outputs else None)

    def _taking_abort(self, _: Any, recv_obj: Any) -> None:
        self._end(time_ns(), recv_obj.rid, facts.reason(recv_obj.finished_reason))

    def _giving_up(self, manager: Any, obj: Any) -> None:
        """The client went away, or the call failed. This also follows calls that went well."""
        for rid in obj.rid if isinstance(obj.rid, list) else [obj.rid]:
            self._end(time_ns(), rid, "abort")

    def _end(self, now: int, rid: str, reason: str, output: int | None = None) -> None:
        if rid in self._open:
            self._open.remove(rid)
            self._lines.responded(now, facts.name(rid), reason, output)

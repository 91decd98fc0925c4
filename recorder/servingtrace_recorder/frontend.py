"""Records the front end of the API server or of LLM: arrivals and responses."""

from __future__ import annotations

import functools
import sys
from time import time_ns
from typing import Any

from . import hooks
from .stream import Stream, traceparent
from .writer import Writer


def install(processor_class: Any, writer: Writer) -> None:
    hooks.after_init(processor_class, lambda processor: FrontEndRecorder(processor, writer))


class FrontEndRecorder:
    def __init__(self, processor: Any, writer: Writer) -> None:
        self._processor, self._stream = processor, Stream(writer)
        self._responses: list[tuple[int, str, str, int | None]] = []
        hooks.Watcher(processor, self._stream.lose).watch(
            add_request=(self._arrived, None),
            # It is called for each response, also when statistics are off.
            _update_stats_from_finished=(self._responding, None),
            process_outputs=(None, self._processed),
            abort_requests=(None, self._aborted),
        )

    def _arrived(
        self, request: Any, prompt: Any = None, parent_req: Any = None, request_index: int = 0, *_: Any, **__: Any
    ) -> None:
        # A call with several choices arrives once, and so does one whose input is streamed.
        if request_index > 0 or request.request_id in self._processor.request_states:
            return
        self._stream.write(
            time_ns(),
            "arrived",
            start=int(request.arrival_time * 1e9),
            id=getattr(request, "external_req_id", None) or (parent_req or request).request_id,
            n=parent_req.n if parent_req else 1,
            traceparent=traceparent(request),
        )

    def _responding(self, req_state: Any, finish_reason: Any, *_: Any, **__: Any) -> None:
        tokens = getattr(req_state.detokenizer, "output_token_ids", None)  # Pooling has no detokenizer.
        output = None if tokens is None else len(tokens)
        self._responses.append((time_ns(), req_state.request_id, str(finish_reason), output))

    def _processed(self, result: Any) -> None:
        # Only the result shows which of them the engine is still running.
        responses, self._responses = self._responses, []
        for now, request_id, reason, output in responses:
            if request_id in result.reqs_to_abort:
                reason = "stop_string"
            self._stream.write(now, "responded", id=request_id, reason=reason, output=output)

    def _aborted(self, request_ids: list[str]) -> None:
        for request_id in request_ids:
            self._stream.write(time_ns(), "responded", id=request_id, reason="abort")


def keep_trace_headers(async_llm: Any) -> None:
    """vLLM discards a traceparent unless its own tracing is on. Says that it is, to that one caller alone."""
    if "trace_headers" not in async_llm.EngineCoreRequest.__struct_fields__:
        return  # Before 0.10.2 a request with such headers is refused.
    original = async_llm.AsyncLLM.is_tracing_enabled

    @functools.wraps(original)
    async def is_tracing_enabled(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe().f_back
        return (caller is not None and caller.f_code.co_name == "_get_trace_headers") or await original(*args, **kwargs)

    async_llm.AsyncLLM.is_tracing_enabled = is_tracing_enabled

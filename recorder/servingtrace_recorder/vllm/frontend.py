"""Hooks into the front end of vLLM's API server or of LLM."""

from __future__ import annotations

from time import time_ns
from typing import Any

from .. import hooks
from ..frontend import FrontEndLines
from ..stream import Stream
from ..writer import Writer
from . import facts


def install(processor_class: Any, writer: Writer) -> None:
    hooks.after_init(processor_class, lambda processor: FrontEndHooks(processor, writer))


def _output_length(state: Any) -> int | None:
    tokens = getattr(state.detokenizer, "output_token_ids", None)  # Pooling has no detokenizer.
    return None if tokens is None else len(tokens)


class FrontEndHooks:
    def __init__(self, processor: Any, writer: Writer) -> None:
        stream = Stream(writer, facts.origin())
        self._processor, self._lines = processor, FrontEndLines(stream)
        self._responses: list[tuple[int, str, str, int | None]] = []
        hooks.Watcher(processor, stream.lose).watch(
            add_request=(self._adding, None),
            # It is called for each response, also when statistics are off.
            _update_stats_from_finished=(self._responding, None),
            process_outputs=(self._processing, self._processed),
            abort_requests=(None, self._aborted),
        )

    def _adding(
        self, request: Any, prompt: Any = None, parent_req: Any = None, request_index: int = 0, *_: Any, **__: Any
    ) -> None:
        state = self._processor.request_states.get(request.request_id)
        if state is not None:
            self._adding_input(request, state)
            return
        if request_index == 0:  # A call with several choices arrives once.
            call_id = getattr(request, "external_req_id", None) or (parent_req or request).request_id
            choices = parent_req.n if parent_req else 1
            self._lines.arrived(call_id, facts.arrival(request), choices, facts.traceparent(request))
        self._lines.opened(request.request_id)

    def _adding_input(self, request: Any, state: Any) -> None:
        """Streamed input that ends when all of it has been answered ends the request, and no other hook sees that."""
        if not getattr(request, "resumable", True) and state.input_chunk_queue is None:
            self._lines.responded(time_ns(), request.request_id, "stop", _output_length(state))

    def _processing(self, engine_core_outputs: list[Any], *_: Any, **__: Any) -> None:
        awaiting = self._lines.awaiting_output
        if awaiting:
            now = time_ns()
            for output in engine_core_outputs:
                if output.request_id in awaiting and (output.new_token_ids or output.pooling_output is not None):
                    self._lines.got_first_output(now, output.request_id)

    def _responding(self, req_state: Any, finish_reason: Any, *_: Any, **__: Any) -> None:
        self._responses.append((time_ns(), req_state.request_id, str(finish_reason), _output_length(req_state)))

    def _processed(self, result: Any) -> None:
        # Only the result shows which of them the engine is still running.
        responses, self._responses = self._responses, []
        for now, request_id, reason, output in responses:
            stopped_here = request_id in result.reqs_to_abort
            self._lines.responded(now, request_id, "stop_string" if stopped_here else reason, output)

    def _aborted(self, request_ids: list[str]) -> None:
        for request_id in request_ids:
            self._lines.responded(time_ns(), request_id, "abort")

"""Hooks into SGLang's scheduler: its queue, its steps, and how requests end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import length_hint
from time import time_ns
from typing import Any

from .. import hooks
from ..scheduler import MAX_IN_FLIGHT, SchedulerLines, WorkerTimes
from ..stream import Stream
from ..writer import Writer
from . import facts
from .facts import Finish
from .members import Members
from .requests import PREFIX_BLOCK, Requests
from .speculation import Speculation
from .transfers import Transfers

# The method that makes a scheduling pass, on each side of disaggregation and without it.
_PASSES = {
    None: "get_next_batch_to_run",
    "prefill": "get_next_disagg_prefill_batch_to_run",
    "decode": "get_next_disagg_decode_batch_to_run",
}
# When one of these returns, the result processor has waited for the device. Without overlap, the first holds that wait.
_AFTER_THE_WAIT = "_normalize_decode_outputs", "move_logprobs_to_cpu"

# The yields and the drafts that SchedulerLines.executed needs.
_Yields = tuple[Mapping[str, int], Mapping[str, int]]
_ONE_TOKEN_EACH: _Yields = {}, {}


def install(scheduler_class: Any, writer: Writer) -> None:
    hooks.after_init(scheduler_class, lambda new: SchedulerHooks(new, writer) if facts.leads_its_ranks(new) else None)


class _Step:
    """A step, from its scheduling pass until its result has been processed."""

    __slots__ = "came", "checks_drafts", "ended", "launch", "members", "outputs", "scheduled", "without_token"

    def __init__(self, scheduled: int, checks_drafts: bool) -> None:
        self.scheduled, self.checks_drafts, self.launch = scheduled, checks_drafts, 0
        # When the scheduler had the result, and the members then. With drafts, also the lengths of their outputs.
        self.came = 0
        self.members: Sequence[Any] = ()
        self.outputs: Sequence[int] = ()
        # Requests that get no token if they are members: a prompt that is cut, and those retracted meanwhile.
        self.without_token: tuple[Any, ...] = ()
        # The requests that the result has ended. Their lines follow the step's.
        self.ended: tuple[tuple[int, Any, Finish], ...] = ()


class SchedulerHooks:
    def __init__(self, scheduler: Any, writer: Writer) -> None:
        stream, side = Stream(writer, facts.origin(scheduler)), facts.side(scheduler)
        self._scheduler, self._stream, self._defer = scheduler, stream, stream.defer
        self._lines = SchedulerLines(stream, PREFIX_BLOCK)
        self._requests = Requests(scheduler, stream, self._lines)
        self._only_decodes, self._mixes = side == "decode", scheduler.is_mixed_chunk
        self._speculation: Speculation | None = None
        if not scheduler.spec_algorithm.is_none():
            self._speculation = Speculation(int(scheduler.server_args.speculative_num_draft_tokens))
        self._members = Members(self._requests.names, self._mixes, self._speculation, stream, self._lines)
        self._pass_start = 0
        # The step that was scheduled and not yet launched, with its batch.
        self._next: tuple[_Step, Any] | None = None
        # By the engine's number for them. Under overlap, a result comes with a copy of its batch.
        self._in_flight: dict[int, _Step] = {}
        self._processing: _Step | None = None

        watcher = hooks.Watcher(scheduler, self._lose)
        self._transfers: Transfers | None = None
        if self._only_decodes:
            queue = scheduler.disagg_decode_transfer_queue
            self._transfers = Transfers(queue, self._requests, watcher, stream, self._lines)
        self._watch_ends(watcher)
        processor_class = type(scheduler.batch_result_processor)  # Its instances are frozen.
        watcher.watch_on(processor_class, **dict.fromkeys(_AFTER_THE_WAIT, (None, self._result_came)))
        watcher.watch(
            _add_request_to_queue=(self._queueing, None),
            run_batch=(None, self._launched),
            process_batch_result=(self._taking_result, self._took_result),
            **{_PASSES[side]: (self._scheduling, self._scheduled)},
        )
        writer.start()

    def _lose(self) -> None:
        self._members.unsettle()
        self._stream.lose()

    def _watch_ends(self, watcher: hooks.Watcher) -> None:
        """Requests end in many places, and each tells the front end in one of these ways."""
        channels, rust_server = self._scheduler.ipc_channels, getattr(self._scheduler, "rust_server", None)
        watcher.watch_on(channels.send_to_tokenizer, send_output=(self._sending_reply, None))
        watcher.watch_on(channels.send_to_detokenizer, send_output=(self._sending_output, None))
        if rust_server is not None:
            watcher.watch_on(rust_server, push_generation=(self._sending_output, None))

    def _queueing(self, req: Any, *_: Any, **__: Any) -> None:
        if req not in self._requests.names:
            self._requests.queue(time_ns(), req)
            return
        self._requests.retract(time_ns(), req)
        self._members.unsettle()
        for step in self._in_flight.values():
            step.without_token += (req,)

    def _scheduling(self, *_: Any, **__: Any) -> None:
        self._pass_start = time_ns()

    def _scheduled(self, plan: Any) -> None:
        batch = getattr(plan, "batch_to_run", plan)  # Before 0.5.16 a pass returned the batch itself.
        if batch is None or not batch.reqs:
            return
        now, requests, decodes = time_ns(), self._requests, batch.forward_mode.is_decode()
        step = _Step(now, decodes and self._speculation is not None)
        prefilling = 0 if decodes else len(batch.reqs) - len(batch.decoding_reqs or ())
        if requests.waiting:
            requests.take(now, batch.reqs if self._only_decodes else batch.reqs[:prefilling])
        if prefilling and batch.chunked_req is not None:
            step.without_token = (batch.chunked_req,)
        waiting = len(requests.waiting)
        usage = self._scheduler.pool_stats_observer.get_pool_stats().get_max_pool_usage()
        self._members.note(self._pass_start, now, batch, prefilling, (waiting, len(requests.names) - waiting, usage))
        self._next = step, batch

    def _launched(self, _: Any) -> None:
        if self._next is None:
            return  # An empty batch, which keeps data-parallel ranks in step.
        (step, batch), self._next = self._next, None
        step.launch = time_ns() - step.scheduled
        self._in_flight[batch.forward_iter] = step
        if len(self._in_flight) > MAX_IN_FLIGHT:
            self._in_flight.clear()
            raise LookupError("steps get no results")

    def _taking_result(self, batch: Any, *_: Any, **__: Any) -> None:
        step = self._processing = self._in_flight.pop(batch.forward_iter, None)
        if step is not None:
            step.members = batch.reqs
            if step.checks_drafts:
                step.outputs = [len(request.output_ids) for request in batch.reqs]

    def _result_came(self, _: Any) -> None:
        if self._processing is not None and not self._processing.came:
            self._processing.came = time_ns()

    def _took_result(self, _: Any) -> None:
        step, self._processing = self._processing, None
        if step is None:
            return
        try:
            came = step.came or time_ns()
            yields = self._yields(step) if step.checks_drafts or step.without_token else _ONE_TOKEN_EACH
            self._defer(self._write_result, step.scheduled, came, step.launch, yields)
        finally:
            for now, request, finish in step.ended:
                self._finish(now, request, finish)

    def _write_result(self, scheduled: int, came: int, launch: int | None, yields: _Yields) -> None:
        self._lines.executed(scheduled, came, WorkerTimes(launch=launch), *yields)

    def _yields(self, step: _Step) -> _Yields:
        names, yields, drafts = self._requests.names, {}, {}
        if self._speculation and step.checks_drafts:
            for request, before in zip(step.members, step.outputs):
                if request in names and request not in step.without_token:
                    yields[names[request]] = facts.output_length(request) - before
                    drafts[names[request]] = self._speculation.width - 1
        for request in step.without_token:
            if request in names and request in step.members:
                yields[names[request]] = 0
        return yields, drafts

    def _sending_reply(self, output: Any, recv_obj: Any = None) -> None:
        if type(output).__name__ == "AbortReq":
            self._end(recv_obj, output.finished_reason)

    def _sending_output(self, output: Any, *_: Any, **__: Any) -> None:
        finishes: Sequence[Finish] = getattr(output, "finished_reasons", None) or ()
        # Counting is far quicker than searching, and mostly shows that there is nothing to find.
        left = len(finishes) - finishes.count(None)
        if not left:
            return
        rest = reversed(finishes) if self._mixes else iter(finishes)  # The oldest request first.
        while left and any(rest):
            left, at = left - 1, length_hint(rest) if self._mixes else -1 - length_hint(rest)
            for request in self._requests.with_id.get(output.rids[at], ()):
                if request.finished():
                    self._end(request, finishes[at])

    def _end(self, request: Any, finish: Finish) -> None:
        now, step = time_ns(), self._processing
        if step is None:
            self._finish(now, request, finish)
            return
        step.came = step.came or now
        step.ended += ((now, request, finish),)
        # A request for no output gets a token all the same, which is dropped.
        if request.finished_len == 0 and self._scheduler.is_generation:
            step.without_token += (request,)

    def _finish(self, now: int, request: Any, finish: Finish) -> None:
        if self._transfers:
            self._transfers.end_wait(now, request)
        if self._speculation:
            self._speculation.forget(request)
        self._members.leave(request)
        self._requests.end(now, request, finish)

"""Hooks into vLLM's scheduler: its queue, its steps, and how requests end."""

from __future__ import annotations

from time import time_ns
from typing import Any

from .. import hooks
from ..batches import Batch
from ..scheduler import MAX_IN_FLIGHT, Load, SchedulerLines
from ..stream import Stream
from ..writer import INTERVAL, Writer
from . import facts, worker
from .sessions import Sessions
from .transfers import Transfers


def install(scheduler_class: Any, writer: Writer) -> None:
    hooks.after_init(scheduler_class, lambda scheduler: SchedulerHooks(scheduler, writer))


class SchedulerHooks:
    def __init__(self, scheduler: Any, writer: Writer) -> None:
        config = scheduler.vllm_config
        stream = Stream(writer, facts.origin(config))
        block_size = getattr(scheduler, "hash_block_size", None) or config.cache_config.block_size
        self._scheduler, self._writer = scheduler, writer
        self._defer, self._lines = stream.defer, SchedulerLines(stream, block_size)
        self._model, self._side = str(config.model_config.served_model_name), facts.side_of_server(config)
        # The requests that are recorded and have not ended.
        self._open: set[str] = set()
        self._pass_start = 0
        # When each step in flight was scheduled, by the id() of its batch.
        self._in_flight: dict[int, int] = {}
        # The step whose result the scheduler is taking in: its batch, the result, and when that came.
        self._result: tuple[Any, Any, int] | None = None
        # The requests that the result has ended so far. Their lines follow the step's.
        self._ended: list[tuple[int, Any, str]] = []
        # What to write in place of `abort` during the current call, which has its own cause to end requests.
        self._abort_reason = "abort"
        # From when the engine drops all requests until it gets a new one.
        self._may_be_exiting = False
        self._sessions = Sessions(stream, self._lines)
        # The requests that were preempted and have not run since.
        self._preempted: set[str] = set()
        self._was_running: list[Any] = []
        self._reports_preemptions = hasattr(scheduler, "_preempt_request")

        watcher = hooks.Watcher(scheduler, stream.lose)
        watcher.watch(
            add_request=(self._adding, self._call_over),
            schedule=(self._scheduling, self._scheduled),
            update_from_output=(self._taking_result, self._took_result),
            _free_request=(self._freeing, None),
        )
        watcher.watch_if_present(
            finish_requests=(self._finishing, self._call_over),
            _preempt_request=(self._preempting, None),
            _update_request_as_session=(self._sessions.extending, self._sessions.extended),
            shutdown=(lambda: writer.flush(), None),
        )
        connector = getattr(scheduler, "connector", None)
        self._transfers = None if connector is None else Transfers(connector, watcher, stream, self._lines)
        writer.start()

    def _adding(self, request: Any, *_: Any, **__: Any) -> None:
        if request.request_id in self._open:
            self._abort_reason = "stop"  # The end of streamed input reaches _free_request as an abort.
            return
        if getattr(request, "abort_immediately", False):
            return  # No client's: it only has the connector free the blocks of a call that failed.
        self._may_be_exiting = False
        self._open.add(request.request_id)
        now, options = time_ns(), request.sampling_params  # None for pooling.
        details = {
            "since_arrival": now - facts.arrival(request),
            "model": getattr(request.lora_request, "lora_name", self._model),
            "max_tokens": getattr(options, "max_tokens", None),
            "logprobs": getattr(options, "logprobs", None),
            "prompt_logprobs": getattr(options, "prompt_logprobs", None),
            "priority": getattr(request, "priority", None) or None,
            "side": self._transfers and (facts.side(request) or self._side),
            "traceparent": facts.traceparent(request),
        }
        self._defer(self._lines.queued, now, request.request_id, request.num_prompt_tokens, details)

    def _finishing(self, request_ids: Any, *_: Any, **__: Any) -> None:
        if request_ids is None:
            self._abort_reason = "dropped"  # All of them, as the engine shuts down or pauses.
            self._may_be_exiting = True

    def _call_over(self, _: Any) -> None:
        self._abort_reason = "abort"
        self._write_if_exiting()

    def _write_if_exiting(self) -> None:
        # The engine has no client to serve. Its teardown can keep other threads from running until it is killed.
        if self._may_be_exiting:
            self._writer.flush(INTERVAL)

    def _preempting(self, request: Any, *_: Any, **__: Any) -> None:
        self._note_preemption(time_ns(), request.request_id)

    def _note_preemption(self, now: int, request_id: str) -> None:
        self._preempted.add(request_id)
        self._defer(self._lines.preempted, now, request_id)

    def _scheduling(self, *_: Any, **__: Any) -> None:
        if not self._reports_preemptions:
            self._was_running = list(self._scheduler.running)
        self._pass_start = time_ns()

    def _scheduled(self, batch: Any) -> None:
        now = time_ns()
        if self._was_running:
            self._find_preemptions()
        if self._transfers:
            self._transfers.note_pass(now)
        if not batch.num_scheduled_tokens:
            return
        if self._preempted:
            for name in self._preempted & batch.num_scheduled_tokens.keys():
                self._preempted.remove(name)
                self._defer(self._lines.resumed, now, name, self._scheduler.requests[name].num_tokens)
        self._in_flight[id(batch)] = now
        if len(self._in_flight) > MAX_IN_FLIGHT:
            self._in_flight.clear()
            raise LookupError("steps get no results")
        cached = batch.scheduled_cached_reqs
        ids, computed = cached.req_ids.copy(), cached.num_computed_tokens.copy()
        for request in batch.scheduled_new_reqs:
            ids.append(request.req_id)
            computed.append(request.num_computed_tokens)
        members = Batch(ids, computed, batch.num_scheduled_tokens, batch.total_num_scheduled_tokens)
        running, waiting = self._scheduler.get_request_counts()
        load = Load(waiting, running, self._scheduler.kv_cache_manager.usage)
        self._defer(self._lines.scheduled, self._pass_start, now, members, load)

    def _find_preemptions(self) -> None:
        # Old versions have no method for it. A pass that preempts nothing only appends to the list.
        before, self._was_running = self._was_running, []
        if self._scheduler.running[: len(before)] != before:
            for request in before:
                if request.status.name == "PREEMPTED":
                    self._note_preemption(self._pass_start, request.request_id)

    def _taking_result(self, scheduler_output: Any, model_runner_output: Any, *_: Any, **__: Any) -> None:
        self._result = scheduler_output, model_runner_output, time_ns()

    def _took_result(self, outputs_by_client: Any) -> None:
        assert self._result is not None
        (batch, result, now), self._result = self._result, None
        ended, self._ended = self._ended, []
        try:
            scheduled = self._in_flight.pop(id(batch), None)
            if scheduled is not None:
                yields, drafts = self._yields(batch, outputs_by_client)
                self._defer(self._lines.executed, scheduled, now, worker.times_of(result, scheduled), yields, drafts)
            if self._transfers:
                self._transfers.note_result(now, result)
        finally:
            for end in ended:
                self._finish(*end)
        self._write_if_exiting()

    def _yields(self, batch: Any, outputs_by_client: Any) -> tuple[dict[str, int], dict[str, int]]:
        """Returns what SchedulerLines.executed needs. Mostly each member has an output, which is then one token."""
        members, proposed = batch.num_scheduled_tokens, batch.scheduled_spec_decode_tokens
        by_client = [client.outputs for client in outputs_by_client.values()]
        if not proposed and sum(map(len, by_client)) == len(members):
            return {}, {}
        outputs = {output.request_id: output for outputs in by_client for output in outputs}
        yields = {name: 0 for name in members.keys() - outputs.keys() if name in self._open}
        if not proposed:
            return yields, {}
        # A request that joins can be padded to the others' length, and is then listed as if it had drafts.
        joined = {request.req_id for request in batch.scheduled_new_reqs}
        joined.update(getattr(batch.scheduled_cached_reqs, "resumed_req_ids", ()))
        invalid, drafts = getattr(batch, "num_invalid_spec_tokens", None) or {}, {}
        for name, tokens in proposed.items():
            if name in outputs and name not in joined:
                yields[name], drafts[name] = len(outputs[name].new_token_ids), len(tokens) - invalid.get(name, 0)
        return yields, drafts

    def _freeing(self, request: Any, *_: Any, **__: Any) -> None:
        if request.request_id not in self._open:
            return
        reason = str(request.get_finished_reason())
        end = time_ns(), request, self._abort_reason if reason == "abort" else reason
        if self._result is None:
            self._finish(*end)
        else:
            self._ended.append(end)

    def _finish(self, now: int, request: Any, reason: str) -> None:
        name = request.request_id
        if self._transfers:
            self._transfers.end_wait(now, name)
        self._open.discard(name)
        self._preempted.discard(name)
        output = self._sessions.end(name) + request.num_output_tokens
        hashes = getattr(request, "block_hashes", ())
        if hashes and not isinstance(hashes[0], bytes):
            hashes = ()  # Before 0.10.2 they were tuples.
        self._defer(self._lines.finished, now, name, reason, output, hashes)

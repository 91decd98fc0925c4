"""Records a scheduler: its queue, its steps, and how requests end."""

from __future__ import annotations

from collections import Counter
from time import time_ns
from typing import Any

from . import hooks
from .stream import Stream, traceparent
from .writer import Writer, encode

# Far more steps than pipelining keeps in flight.
MAX_IN_FLIGHT = 64


def install(scheduler_class: Any, writer: Writer) -> None:
    hooks.after_init(scheduler_class, lambda scheduler: SchedulerRecorder(scheduler, writer))


def _rank(config: Any) -> int | None:
    # Where ranks run independently, newer versions reset the size and the rank, and keep an index.
    if config.data_parallel_size > 1:
        return int(config.data_parallel_rank)
    return getattr(config, "data_parallel_index", None) or None


def _integers(values: list[int]) -> str:
    """A third quicker than json, and it takes NumPy's integers too."""
    return ("%d," * len(values) % tuple(values))[:-1]


def _last_tokens(batch: Any, ids: list[str]) -> list[int]:
    """The token counts of the last members, where all before them have one. Prefills usually come last."""
    counts, surplus = [], batch.total_num_scheduled_tokens - len(ids)
    for request_id in reversed(ids[-8:]):
        counts.append(batch.num_scheduled_tokens[request_id])
        surplus -= counts[-1] - 1
        if surplus == 0:
            return counts[::-1]
    return list(map(batch.num_scheduled_tokens.__getitem__, ids))


class SchedulerRecorder:
    def __init__(self, scheduler: Any, writer: Writer) -> None:
        self._scheduler = scheduler
        self._model = str(scheduler.vllm_config.model_config.served_model_name)
        self._stream = Stream(writer, _rank(scheduler.vllm_config.parallel_config))
        # How many steps have listed each unfinished request.
        self._turns: Counter[str] = Counter()
        # When each step in flight was scheduled, by the id() of its batch.
        self._in_flight: dict[int, int] = {}
        self._pass_start = 0
        self._was_running: list[Any] = []
        hooks.Watcher(scheduler, self._stream.lose).watch(
            add_request=(self._queued, None),
            schedule=(self._scheduling, self._scheduled),
            update_from_output=(self._executed, None),
            _free_request=(self._finished, None),
        )

    def _queued(self, request: Any, *_: Any, **__: Any) -> None:
        if request.request_id in self._turns:
            return  # More input for a streaming request.
        self._turns[request.request_id] = 0
        options = request.sampling_params  # None for pooling.
        self._stream.write(
            time_ns(),
            "queued",
            id=request.request_id,
            prompt=request.num_prompt_tokens,
            model=getattr(request.lora_request, "lora_name", self._model),
            max_tokens=getattr(options, "max_tokens", None),
            logprobs=getattr(options, "logprobs", None),
            prompt_logprobs=getattr(options, "prompt_logprobs", None),
            traceparent=traceparent(request),
        )

    def _scheduling(self, *_: Any, **__: Any) -> None:
        self._was_running = list(self._scheduler.running)
        self._pass_start = time_ns()

    def _scheduled(self, batch: Any) -> None:
        now, tokens = time_ns(), batch.num_scheduled_tokens
        try:
            self._note_preemptions()
            if tokens:
                self._in_flight[id(batch)] = now
                if len(self._in_flight) > MAX_IN_FLIGHT:
                    self._in_flight.clear()
                    raise LookupError("steps get no results")
                if self._stream.ready(now):
                    self._stream.put(self._step_line(now, batch))
        finally:
            self._turns.update(iter(tokens))  # Also for a lost line: the reader finds holes by the turns.

    def _note_preemptions(self) -> None:
        # Old versions do not report them. A pass that preempts nothing only appends to the list.
        before, self._was_running = self._was_running, []
        if list(self._scheduler.running)[: len(before)] != before:
            for request in before:
                if request.status.name == "PREEMPTED":
                    self._stream.write(self._pass_start, "preempted", id=request.request_id)

    def _step_line(self, now: int, batch: Any) -> str:
        """The hot path: every loop over a steady batch runs in C."""
        tokens, cached, new = batch.num_scheduled_tokens, batch.scheduled_cached_reqs, batch.scheduled_new_reqs
        ids = cached.req_ids + [request.req_id for request in new]
        computed = cached.num_computed_tokens + [request.num_computed_tokens for request in new]
        if not len(ids) == len(computed) == len(tokens):
            raise ValueError("the batch's lists differ in length")
        refs, optional = self._stream.refs, ""
        # Those without a name are mostly the new ones, so the whole batch is rarely searched.
        names = [self._name(request.req_id) for request in new if request.req_id not in refs]
        try:
            members = ",".join(map(refs.__getitem__, ids))
        except KeyError:
            names += [self._name(request_id) for request_id in ids if request_id not in refs]
            members = ",".join(map(refs.__getitem__, ids))
        if names:
            optional += f',"names":{encode(names)}'
        if batch.total_num_scheduled_tokens != len(ids):
            optional += f',"tokens":[{_integers(_last_tokens(batch, ids))}]'
        running, waiting = self._scheduler.get_request_counts()
        return (
            f'{{"t":{now},"k":"scheduled","start":{self._pass_start},"waiting":{waiting:d},"running":{running:d},'
            f'"kv":{self._scheduler.kv_cache_manager.usage:.4f}{optional},'
            f'"refs":[{members}],"computed":[{_integers(computed)}]}}\n'
        )

    def _name(self, request_id: str) -> tuple[int, str, int, int]:
        prompt = self._scheduler.requests[request_id].num_prompt_tokens
        return self._stream.name(request_id), request_id, prompt, self._turns[request_id]

    def _executed(self, scheduler_output: Any, *_: Any, **__: Any) -> None:
        now, start = time_ns(), self._in_flight.pop(id(scheduler_output), None)
        if start is not None and self._stream.ready(now):
            self._stream.put(f'{{"t":{now},"k":"executed","start":{start}}}\n')

    def _finished(self, request: Any, *_: Any, **__: Any) -> None:
        self._turns.pop(request.request_id, None)
        self._stream.refs.pop(request.request_id, None)
        reason = request.get_finished_reason()
        self._stream.write(
            time_ns(), "finished", id=request.request_id, reason=str(reason), output=request.num_output_tokens
        )

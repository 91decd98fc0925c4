"""A scheduler's lines. They are formatted by hand, which is several times quicker than json."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from json.encoder import encode_basestring_ascii as quote
from typing import NamedTuple

from .batches import Batch, Batches, last_tokens
from .prefixes import Prefixes
from .stream import Stream
from .writer import encode

# After this many steps the batch is written whole again, so that a damaged line costs no more than that.
WHOLE_EVERY = 256
# Far more steps than pipelining keeps in flight.
MAX_IN_FLIGHT = 64


class Load(NamedTuple):
    """The state after a scheduling pass."""

    waiting: int
    running: int
    # The share of the KV cache in use.
    cache_usage: float


class WorkerTimes(NamedTuple):
    """Nanoseconds that a worker measured of one step. Those that it could not are None."""

    # Preparing and launching the step.
    host: int | None = None
    # From when the device got to the step until it was done.
    device: int | None = None
    # How long after the scheduling pass the launch held the scheduler's thread. Zero for a worker process.
    launch: int | None = None


def _integers(values: Iterable[int]) -> str:
    """A third quicker than json, and it takes NumPy's integers too."""
    numbers = tuple(values)
    return ("%d," * len(numbers) % numbers)[:-1]


def _scalar(value: str | int) -> str | int:
    if isinstance(value, str):
        return quote(value)
    return "true" if value is True else int(value)


class SchedulerLines:
    """An engine's hooks tell it what the scheduler does, through the stream's defer. Times are Unix nanoseconds."""

    def __init__(self, stream: Stream, block_size: int) -> None:
        """block_size is the number of tokens for each hash that finished is given."""
        self._stream, self._batches, self._prefixes = stream, Batches(), Prefixes(block_size)
        # The prompt's length for each request that is open.
        self._prompts: dict[str, int] = {}
        # The numbers by which the current part knows requests.
        self._refs: dict[str, str] = {}
        self._part = self._last_ref = 0
        # The step at which the batch must next be written whole.
        self._whole_at = 0

    def queued(self, now: int, request_id: str, prompt: int, details: Mapping[str, str | int | None]) -> None:
        """docs/recorder-format.md lists the details. Those that are None are left out."""
        self._prompts[request_id] = prompt
        if self._ready(now):
            fields = "".join([f',"{key}":{_scalar(value)}' for key, value in details.items() if value is not None])
            name = f'"ref":{self._new_ref(request_id)},"id":{quote(request_id)}'
            self._stream.put(f'{{"t":{now},"k":"queued",{name},"prompt":{prompt:d}{fields}}}\n')

    def extended(self, now: int, request_id: str, prompt: int, given: int) -> None:
        """More input came for a request. Its prompt holds the tokens given so far, and what it had generated."""
        self._prompts[request_id] = prompt
        self._write(now, "extended", request_id, f',"prompt":{prompt:d},"input":{given:d}')

    def preempted(self, now: int, request_id: str) -> None:
        self._write(now, "preempted", request_id, "")

    def resumed(self, now: int, request_id: str, context: int) -> None:
        """The next step takes a preempted request. It yields again once so many tokens are computed."""
        self._write(now, "resumed", request_id, f',"context":{context:d}')

    def fetching(self, now: int, request_id: str, local_tokens: int, waits: bool) -> None:
        """A request gets cached tokens from elsewhere. If it waits for them, fetched must follow."""
        self._write(now, "fetching", request_id, f',"local":{local_tokens:d},"waits":{encode(waits)}')

    def fetched(self, now: int, request_id: str) -> None:
        self._write(now, "fetched", request_id, "")

    def scheduled(self, start: int, now: int, batch: Batch, load: Load, apart: bool = False) -> None:
        """apart says that the running requests sit this step out, and are likely to be in a later one."""
        if not len(batch.ids) == len(batch.computed) == len(batch.tokens):
            raise ValueError("the batch's lists differ in length")
        # Also for a lost line: the reader finds holes by the counts of steps.
        apart = apart and self._batches.set_apart(batch)
        change = None if apart else self._batches.advance(batch)
        if self._ready(now):
            self._write_step(start, now, batch, load, change, apart)

    def went_on(self, start: int, now: int, joining: Batch, load: Load) -> None:
        """As scheduled, for a step in which each open member of the last gets one more token, and others join."""
        self._batches.go_on(joining)
        if not self._ready(now):
            return
        if self._batches.steps >= self._whole_at:
            self._write_step(start, now, self._batches.whole(joining), load, None, False)
        else:
            self._write_step(start, now, joining, load, ([], 0), False)

    def _write_step(
        self, start: int, now: int, batch: Batch, load: Load, change: tuple[list[str], int] | None, apart: bool
    ) -> None:
        step = self._batches.steps
        if change is None or step >= self._whole_at:
            if not apart:
                self._whole_at = step + WHOLE_EVERY
            members = self._members("apart" if apart else "refs", batch.ids, in_last_step=True)
            members += f',"computed":[{_integers(batch.computed)}]'
        else:
            left, staying = change
            members = self._members("left", left) if left else ""
            if staying < len(batch.ids):
                members += self._members("joined", batch.ids[staying:], in_last_step=True)
                members += f',"computed":[{_integers(batch.computed[staying:])}]'
        if batch.total_tokens != len(batch.ids):
            members += f',"tokens":[{_integers(last_tokens(batch))}]'
        self._stream.put(
            f'{{"t":{now},"k":"scheduled","step":{step},"took":{now - start},"context":{self._batches.context},'
            f'"waiting":{load.waiting:d},"running":{load.running:d},"kv":{load.cache_usage:.4f}{members}}}\n'
        )

    def executed(
        self, scheduled: int, now: int, times: WorkerTimes, yields: Mapping[str, int], drafts: Mapping[str, int]
    ) -> None:
        """The result came for the step that was scheduled at a time.

        yields has the open members that got other than one token, or had drafts checked.
        """
        if not self._ready(now):
            return
        fields = "" if times.host is None else f',"host":{times.host}'
        if times.device is not None:
            fields += f',"device":{times.device}'
        if times.launch is not None:
            fields += f',"launch":{times.launch}'
        if yields:
            fields += f'{self._members("refs", list(yields))},"yields":[{_integers(yields.values())}]'
            if drafts:
                fields += f',"drafts":[{_integers([drafts.get(request_id, 0) for request_id in yields])}]'
        self._stream.put(f'{{"t":{now},"k":"executed","took":{now - scheduled}{fields}}}\n')

    def finished(
        self, now: int, request_id: str, reason: str, output: int, hashes: Sequence[bytes] | bytes = ()
    ) -> None:
        """hashes has one for each block of the prompt and the output, as Prefixes needs them."""
        prefix = self._prefixes.path(hashes)
        fields = f',"reason":{quote(reason)},"output":{output:d}'
        self._write(now, "finished", request_id, f'{fields},"prefix":"{prefix}"' if prefix else fields)
        self._batches.forget(request_id)
        self._refs.pop(request_id, None)
        del self._prompts[request_id]

    def _ready(self, now: int) -> bool:
        ready = self._stream.ready(now)
        if self._part != self._stream.part:
            self._part, self._last_ref, self._whole_at = self._stream.part, 0, 0
            self._refs.clear()
        return ready

    def _write(self, now: int, kind: str, request_id: str, fields: str) -> None:
        if self._ready(now):
            ref = self._refs.get(request_id)
            name = f'"ref":{ref}' if ref else f'"id":{quote(request_id)}'
            self._stream.put(f'{{"t":{now},"k":"{kind}",{name}{fields}}}\n')

    def _members(self, key: str, ids: list[str], in_last_step: bool = False) -> str:
        """Lists requests by number, and first names those that this part does not know yet."""
        try:
            return f',"{key}":[{",".join(map(self._refs.__getitem__, ids))}]'
        except KeyError:
            names = [
                (self._new_ref(name), name, self._prompts[name], self._batches.turns(name) - in_last_step)
                for name in ids
                if name not in self._refs
            ]
            return f',"names":{encode(names)}{self._members(key, ids)}'

    def _new_ref(self, request_id: str) -> int:
        self._last_ref += 1
        self._refs[request_id] = str(self._last_ref)
        return self._last_ref

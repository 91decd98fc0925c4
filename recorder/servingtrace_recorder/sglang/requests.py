"""The requests that a scheduler has: when they are queued, taken, retracted and ended."""

from __future__ import annotations

from typing import Any

from ..prefixes import hash_blocks
from ..scheduler import SchedulerLines
from ..stream import Stream
from . import facts

# Shared prefixes are found in blocks of so many tokens, whatever the size of the cache's pages.
PREFIX_BLOCK = 16


class Requests:
    def __init__(self, scheduler: Any, stream: Stream, lines: SchedulerLines) -> None:
        self._defer, self._lines = stream.defer, lines
        self._model, self._side = str(scheduler.server_args.served_model_name), facts.side(scheduler)
        self._generates = scheduler.is_generation
        # What the lines call each open request.
        self.names: dict[Any, str] = {}
        # The open requests with an id. A client that hangs up can use its id again while the engine runs on.
        self.with_id: dict[str, tuple[Any, ...]] = {}
        self._reuses = 0
        # Those that wait for a step, and whether that is since they were retracted.
        self.waiting: dict[Any, bool] = {}

    def queue(self, now: int, request: Any) -> None:
        rid, prompt, details = request.rid, facts.prompt_length(request), facts.options(request)
        name, namesakes = facts.name(rid), (request,)
        if rid in self.with_id:
            self._reuses += 1
            name, namesakes = f"{name}#{self._reuses}", self.with_id[rid] + namesakes
        self.with_id[rid], self.names[request], self.waiting[request] = namesakes, name, False
        call = self._side and facts.call_of_halves(request)
        self._defer(self._write_queued, now, name, prompt, details, request.lora_id is not None, call)

    def _write_queued(self, now: int, name: str, prompt: int, options: Any, adapted: bool, call: str | None) -> None:
        # The scheduler does not know an adapter's name.
        details = {**options, "model": None if adapted else self._model, "side": self._side, "call": call}
        details["probe"] = facts.is_health_check(name) or None
        self._lines.queued(now, name, prompt, details)

    def retract(self, now: int, request: Any) -> None:
        self.waiting[request] = True
        self._defer(self._lines.preempted, now, self.names[request])

    def take(self, now: int, requests: list[Any]) -> None:
        """A step lists these. Those that waited do so no longer."""
        for request in filter(self.waiting.__contains__, requests):
            if self.waiting.pop(request):
                self._defer(self._lines.resumed, now, self.names[request], facts.context_length(request))

    def end(self, now: int, request: Any, finish: facts.Finish) -> None:
        name = self.names.pop(request, None)
        if name is None:
            return
        namesakes = self.with_id.pop(request.rid)
        if len(namesakes) > 1:
            self.with_id[request.rid] = tuple(other for other in namesakes if other is not request)
        self.waiting.pop(request, None)
        output = facts.output_length(request) if self._generates else 0
        # A prompt that was given as embeddings has made-up tokens.
        tokens = (request.origin_input_ids, request.output_ids) if request.input_embeds is None else ((), ())
        cache_key = request.extra_key, getattr(request, "cache_salt", None)
        self._defer(self._write_end, now, name, finish, output, tokens, cache_key)

    def _write_end(self, now: int, name: str, finish: facts.Finish, output: int, tokens: Any, key: object) -> None:
        reason, hashes = facts.reason(finish), hash_blocks(tokens[0] + tokens[1][:output], PREFIX_BLOCK, repr(key))
        # `abort` would leave open whether it was a stop string, which SGLang's scheduler finds itself.
        self._lines.finished(now, name, "dropped" if reason == "abort" else reason, output, hashes)

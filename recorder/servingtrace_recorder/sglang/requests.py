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
        self._with_id: dict[str, list[Any]] = {}
        self._reuses = 0
        # Those that wait for a step, and whether that is since they were retracted.
        self.waiting: dict[Any, bool] = {}

    def queue(self, now: int, request: Any) -> None:
        prompt, details = facts.prompt_length(request), facts.options(request)
        name, others = facts.name(request.rid), self._with_id.setdefault(request.rid, [])
        if others:
            self._reuses += 1
            name += f"#{self._reuses}"
        others.append(request)
        self.names[request], self.waiting[request] = name, False
        if request.lora_id is None:  # The scheduler does not know an adapter's name.
            details["model"] = self._model
        if self._side:
            details.update(side=self._side, call=facts.call_of_halves(request))
        if facts.is_health_check(request.rid):
            details["probe"] = True
        self._defer(self._lines.queued, now, name, prompt, details)

    def retract(self, now: int, request: Any) -> None:
        self.waiting[request] = True
        self._defer(self._lines.preempted, now, self.names[request])

    def take(self, now: int, requests: list[Any]) -> None:
        """A step lists these. Those that waited do so no longer."""
        for request in filter(self.waiting.__contains__, requests):
            if self.waiting.pop(request):
                self._defer(self._lines.resumed, now, self.names[request], facts.context_length(request))

    def with_id(self, rid: str) -> tuple[Any, ...]:
        return tuple(self._with_id.get(rid, ()))

    def end(self, now: int, request: Any, reason: str) -> None:
        name = self.names.pop(request, None)
        if name is None:
            return
        self._with_id[request.rid].remove(request)
        if not self._with_id[request.rid]:
            del self._with_id[request.rid]
        self.waiting.pop(request, None)
        output = facts.output_length(request) if self._generates else 0
        # A prompt that was given as embeddings has made-up tokens.
        tokens = (request.origin_input_ids, request.output_ids) if request.input_embeds is None else ((), ())
        cache_key = request.extra_key, getattr(request, "cache_salt", None)
        # `abort` would leave open whether it was a stop string, which SGLang's scheduler finds itself.
        self._defer(self._write_end, now, name, "dropped" if reason == "abort" else reason, output, tokens, cache_key)

    def _write_end(self, now: int, name: str, reason: str, output: int, tokens: Any, cache_key: object) -> None:
        hashes = hash_blocks(tokens[0] + tokens[1][:output], PREFIX_BLOCK, repr(cache_key))
        self._lines.finished(now, name, reason, output, hashes)

"""Requests whose input is streamed. With each chunk vLLM adds their output to their prompt, and counts anew."""

from __future__ import annotations

from dataclasses import dataclass
from time import time_ns
from typing import Any

from ..scheduler import SchedulerLines
from ..stream import Stream


@dataclass
class _Totals:
    # The client's tokens, and the output before the current chunk.
    given: int
    output: int = 0


class Sessions:
    def __init__(self, stream: Stream, lines: SchedulerLines) -> None:
        self._defer, self._lines = stream.defer, lines
        self._totals: dict[str, _Totals] = {}
        self._session: Any = None

    def extending(self, session: Any, update: Any, *_: Any, **__: Any) -> None:
        totals = self._totals.setdefault(session.request_id, _Totals(session.num_prompt_tokens))
        totals.given += len(update.prompt_token_ids or ())
        totals.output += session.num_output_tokens
        self._session = session

    def extended(self, _: Any) -> None:
        session, self._session = self._session, None
        given = self._totals[session.request_id].given
        self._defer(self._lines.extended, time_ns(), session.request_id, session.num_prompt_tokens, given)

    def end(self, request_id: str) -> int:
        """Returns a request's output before its last chunk."""
        totals = self._totals.pop(request_id, None)
        return totals.output if totals else 0

"""What a step that checks drafts works on, and what it gives."""

from __future__ import annotations

from typing import Any

from . import facts


class Speculation:
    def __init__(self, width: int) -> None:
        """width is the tokens that a step checks for each member: its last token, and the drafts."""
        self.width = width
        # The least and the most tokens that each request can have in the cache after its last step.
        self._bounds: dict[Any, tuple[int, int]] = {}

    def note_prefill(self, requests: list[Any], ends: list[int]) -> None:
        for request, end in zip(requests, ends):
            self._bounds[request] = end, end

    def ends(self, requests: list[Any]) -> list[int]:
        """Returns how far a step takes each member, if all its drafts are right.

        Under overlap only the device knows yet what the step before kept. So a position can be a step's drafts behind.
        """
        ends = []
        for request in requests:
            known = facts.context_length(request) - 1
            least, most = self._bounds.get(request, (known, known))
            computed = min(max(known, least), most)
            self._bounds[request] = computed + 1, computed + self.width
            ends.append(computed + self.width)
        return ends

    def forget(self, request: Any) -> None:
        self._bounds.pop(request, None)

"""Finds what changed from one step's batch to the next. Every loop over a steady batch runs in C."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

# Above this many departures in a step, it is quicker to write the batch anew.
MAX_DEPARTURES = 8


class Batch(NamedTuple):
    """One step's members. The lists are the recorder's to keep and change."""

    ids: list[str]
    # Each member's tokens that are already in the cache.
    computed: list[int]
    # The tokens that the step works on, by id, and their sum.
    tokens: Mapping[str, int]
    total_tokens: int


class Batches:
    """Follows the batches of one scheduler."""

    def __init__(self) -> None:
        # The steps so far, and those of them that were not apart.
        self.steps = self._count = 0
        # The members of the last step that have not left since, and where they stood before it.
        self._ids: list[str] = []
        self._computed: list[int] = []
        self._tokens: Mapping[str, int] = {}
        # The calls of go_on since the last of advance. A member then stands at _computed, _tokens and this together.
        self._lag = 0
        # With a lag, this is _tokens.
        self._own_tokens: dict[str, int] = {}
        # The sum of where the last step's members stood before it.
        self.context = 0
        # The sum of where those that have not left stand after it.
        self._positions = 0
        # For a member, _count less the steps that have listed it. For any other request, those steps.
        self._origins: dict[str, int] = {}
        self._turns: dict[str, int] = {}

    def turns(self, request_id: str) -> int:
        """Returns how many steps have listed a request."""
        origin = self._origins.get(request_id)
        return self._turns.get(request_id, 0) if origin is None else self._count - origin

    def forget(self, request_id: str) -> None:
        """For a request that has ended. It leaves the batch."""
        if self._origins.pop(request_id, None) is not None:
            self._remove(request_id)
        else:
            self._turns.pop(request_id, None)

    def set_apart(self, batch: Batch) -> bool:
        """Takes a step as one that all members sit out, so that they stay members. That fails if it lists one."""
        if not self._origins.keys().isdisjoint(batch.ids):
            return False
        for request_id in batch.ids:
            self._turns[request_id] = self._turns.get(request_id, 0) + 1
        self.context = sum(batch.computed)
        self.steps += 1
        return True

    def advance(self, batch: Batch) -> tuple[list[str], int] | None:
        """Returns who has left, other than by ending, and how many stay. The rest of the batch has joined.

        Returns None unless those that stay come first, in their old order, and go on from where the last step ended.
        """
        ids, left = batch.ids, []
        in_order = ids[: len(self._ids)] == self._ids
        if not in_order:
            left = list(self._origins.keys() - batch.tokens.keys())
            for request_id in left:
                self._turns[request_id] = self._count - self._origins.pop(request_id)
            if len(left) <= MAX_DEPARTURES:
                for request_id in left:
                    self._remove(request_id)
                in_order = ids[: len(self._ids)] == self._ids

        staying = len(self._ids)
        for request_id in ids[staying:] if in_order else ids:
            if request_id not in self._origins:
                self._origins[request_id] = self._count - self._turns.pop(request_id, 0)

        # A member can fall back, as when drafts are rejected, but never skips ahead. So equal sums prove enough.
        self.context = sum(batch.computed)
        steady = in_order and self.context - sum(batch.computed[staying:]) == self._positions
        self._ids, self._computed, self._tokens, self._lag = ids, batch.computed, batch.tokens, 0
        self._positions = self.context + batch.total_tokens
        self._count += 1
        self.steps += 1
        return (left, staying) if steady else None

    def go_on(self, joining: Batch) -> None:
        """Takes a step in which each member gets one more token, and others join. It does not loop over the members."""
        if not self._lag:
            self._own_tokens = self._tokens = dict(self._tokens)
        self._lag += 1
        self.context = self._positions + sum(joining.computed)
        self._positions = self.context + len(self._ids) + joining.total_tokens
        for request_id, computed in zip(joining.ids, joining.computed):
            self._origins[request_id] = self._count - self._turns.pop(request_id, 0)
            self._ids.append(request_id)
            self._computed.append(computed - self._lag)
        self._own_tokens.update(joining.tokens)
        self._count += 1
        self.steps += 1

    def whole(self, joining: Batch) -> Batch:
        """Returns all of the step that go_on has just taken."""
        staying = self._ids[: len(self._ids) - len(joining.ids)]
        computed = [before + self._tokens[name] + self._lag - 1 for name, before in zip(staying, self._computed)]
        tokens = {**dict.fromkeys(staying, 1), **joining.tokens}
        return Batch(staying + joining.ids, computed + joining.computed, tokens, len(staying) + joining.total_tokens)

    def _remove(self, request_id: str) -> None:
        at = self._ids.index(request_id)
        del self._ids[at]
        self._positions -= self._computed.pop(at) + self._tokens[request_id] + self._lag
        if self._lag:
            del self._own_tokens[request_id]


def last_tokens(batch: Batch) -> list[int]:
    """Returns the token counts of the last members, where all before them have one. Prefills usually come last."""
    counts: list[int] = []
    surplus = batch.total_tokens - len(batch.ids)
    for request_id in batch.ids[:-9:-1]:
        if surplus == 0:
            break
        counts.append(batch.tokens[request_id])
        surplus -= counts[-1] - 1
    return counts[::-1] if surplus == 0 else list(map(batch.tokens.__getitem__, batch.ids))

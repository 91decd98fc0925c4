"""Says which requests share a prefix, by random ids that tell nothing of their tokens."""

from __future__ import annotations

import random
import struct
from array import array
from collections import OrderedDict
from collections.abc import Sequence
from itertools import accumulate
from operator import xor

# The hashes that are remembered: 8 million tokens with SHA-256 and blocks of 16, more than most caches hold.
MAX_BYTES = 16 << 20
# What a branch costs beside its hashes.
BRANCH_BYTES = 300
# Bounds the work and the text for one request. What lies beyond counts as shared with nobody.
MAX_DEPTH = 256
# The size of each of hash_blocks' hashes.
HASH_BYTES = 8


class Prefixes:
    """A tree of the sequences seen. A branch is the blocks that one request was first to bring."""

    def __init__(self, block_size: int) -> None:
        self._block_size = block_size
        # Each branch's id and hashes, by its first hash. The one that was used longest ago comes first.
        self._branches: OrderedDict[bytes, tuple[str, bytearray]] = OrderedDict()
        self._size = 0
        self._random = random.Random()  # The global one is seeded by engines, and is theirs.

    def path(self, hashes: Sequence[bytes] | bytes) -> str:
        """Returns `id:end` for each branch that a sequence runs along, where end counts tokens from its start.

        Each hash must stand for its block and all before it. Two requests have the same block at a position
        if their paths have the same id there.
        """
        if not hashes:
            return ""
        width, rest = (HASH_BYTES, hashes) if isinstance(hashes, bytes) else (len(hashes[0]), b"".join(hashes))
        size = len(rest)
        path: list[str] = []
        while rest and len(path) < MAX_DEPTH:
            name, known = self._branch(rest[:width])
            following = rest[len(known) : len(known) + width]
            if not known or (rest.startswith(known) and following not in self._branches):
                self._size += len(rest) - len(known)
                known += rest[len(known) :]
                rest = b""
            else:
                rest = rest[_shared_length(known, rest, width) :]
            path.append(f"{name}:{(size - len(rest)) // width * self._block_size}")
        while self._size > MAX_BYTES:
            _, (_, dropped) = self._branches.popitem(last=False)
            self._size -= len(dropped) + BRANCH_BYTES
        return ",".join(path)

    def _branch(self, first: bytes) -> tuple[str, bytearray]:
        branch = self._branches.get(first)
        if branch is None:
            branch = self._branches[first] = f"{self._random.getrandbits(48):x}", bytearray()
            self._size += BRANCH_BYTES
        else:
            self._branches.move_to_end(first)
        return branch


def _shared_length(known: bytearray, hashes: bytes, width: int) -> int:
    """Searches by halves: where two chains have one hash in common, they have all before it."""
    low, high = 1, min(len(known), len(hashes)) // width
    while low < high:
        middle = (low + high + 1) // 2
        end = middle * width
        if known[end - width : end] == hashes[end - width : end]:
            low = middle
        else:
            high = middle - 1
    return low * width


def hash_blocks(tokens: Sequence[int], block_size: int, cache_key: str) -> bytes:
    """Returns the hashes that Prefixes needs, for an engine that has none. Different keys share nothing."""
    numbers, blocks = tokens if isinstance(tokens, array) else array("q", tokens), len(tokens) // block_size
    pieces = struct.unpack_from(f"{numbers.itemsize * block_size}s" * blocks, numbers)
    hashes = accumulate(map(hash, enumerate(pieces)), xor, initial=hash(cache_key))
    return struct.pack(f"{blocks + 1}q", *hashes)[HASH_BYTES:]

"""Whatever a scheduler does with its batch, the lines give it back. And shared prefixes."""

from __future__ import annotations

import itertools
import random
import unittest
from collections import Counter
from unittest import mock

from servingtrace_recorder import prefixes
from servingtrace_recorder.batches import Batch
from servingtrace_recorder.scheduler import Load, SchedulerLines
from servingtrace_recorder.stream import Origin, Stream

from . import fake
from .case import RecorderCase


class BatchesTest(RecorderCase):
    def test_random_batches_are_read_back_across_parts(self) -> None:
        chance, stream = random.Random(1), Stream(self.writer, Origin("vllm", "1"))
        lines = SchedulerLines(stream, 16)
        positions: dict[str, int] = {}
        steps = []
        for step in range(1500):
            for i in range(chance.choice([0, 0, 1, 2]) if positions else 1):
                positions[f"{step}-{i}"] = chance.choice([0, 16])
                stream.defer(lines.queued, step, f"{step}-{i}", 100, {})
            sitting_out = chance.choice([0] * 8 + [0.05, 0.6])
            ids = [name for name in positions if chance.random() >= sitting_out] or list(positions)
            apart = chance.random() < 0.15
            if apart:
                ids = list(positions)[-1:]
            if chance.random() < 0.03:
                chance.shuffle(ids)
            if chance.random() < 0.05:
                positions[ids[0]] = max(positions[ids[0]] - 2, 0)
            tokens = {name: 1 if chance.random() < 0.97 else chance.randint(2, 50) for name in ids}
            steps.append([(name, positions[name], tokens[name]) for name in ids])
            batch = Batch(ids, [positions[name] for name in ids], tokens, sum(tokens.values()))
            stream.defer(lines.scheduled, step, step, batch, Load(0, 0, 0), apart)
            for name, count in tokens.items():
                positions[name] += count
            for name in [name for name in positions if chance.random() < 0.025]:
                stream.defer(lines.finished, step, name, "stop", positions.pop(name))

        self.assertGreater(self.column("scheduled", "refs").count(None), len(steps) / 2, "few steps gave only a change")
        self.assertGreater(len(list(filter(None, self.column("scheduled", "apart")))), 50)
        self.assertGreater(len(self.column("header", "t")), 10)
        self.assertEqual(fake.batches(self.folder), steps)
        turns: Counter[str] = Counter()
        for line, members in zip(fake.lines(self.folder, "scheduled"), steps):
            for _, name, _, turn in line.get("names", ()):
                self.assertEqual(turn, turns[name])
            turns.update(name for name, _, _ in members)


def blocks(path: str) -> list[str]:
    """Returns the id at each position of a path with blocks of one token."""
    ids: list[str] = []
    for branch in path.split(","):
        name, end = branch.split(":")
        ids += [name] * (int(end) - len(ids))
    return ids


class PrefixesTest(unittest.TestCase):
    def test_two_paths_agree_exactly_as_far_as_their_sequences(self) -> None:
        chance, tree = random.Random(2), prefixes.Prefixes(1)
        sequences = [chance.choices("ab", [4, 1], k=chance.randint(1, 12)) for _ in range(150)]
        paths = [blocks(tree.path(fake.chain(*sequence))) for sequence in sequences]
        for (one, one_path), (other, other_path) in itertools.combinations(zip(sequences, paths), 2):
            shared = [one[: i + 1] == other[: i + 1] for i in range(min(len(one), len(other)))]
            self.assertEqual([a == b for a, b in zip(one_path, other_path)], shared)

    def test_a_conversation_stays_one_branch(self) -> None:
        tree = prefixes.Prefixes(16)
        paths = [tree.path(fake.chain(*range(turn))) for turn in range(1, 9)]
        self.assertEqual(paths[-1], paths[0].replace(":16", ":128"))

    def test_what_was_used_longest_ago_is_forgotten(self) -> None:
        tree = prefixes.Prefixes(1)
        with mock.patch.object(prefixes, "MAX_BYTES", 10 * prefixes.BRANCH_BYTES):
            kept, dropped = tree.path(fake.chain("kept")), tree.path(fake.chain("dropped"))
            for other in range(20):
                tree.path(fake.chain(other))
                self.assertEqual(tree.path(fake.chain("kept")), kept)
            self.assertNotEqual(tree.path(fake.chain("dropped")), dropped)

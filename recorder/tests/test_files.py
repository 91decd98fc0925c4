"""Rotation, the budget, and disks that fail."""

from __future__ import annotations

import os
import resource
import shutil
import stat
import threading
import time
from unittest import mock

from servingtrace_recorder import folder, writer
from servingtrace_recorder.settings import MIB
from servingtrace_recorder.stream import Origin, Stream
from servingtrace_recorder.vllm.scheduler import SchedulerHooks

from . import fake
from .case import PATIENCE, RecorderCase
from .fake import Request

ORIGIN = Origin("vllm", "1")


class FilesTest(RecorderCase):
    def test_lines_reach_the_file_while_the_engine_is_idle(self) -> None:
        self.engine.serve(Request("a"))
        deadline = time.monotonic() + PATIENCE
        while not any(b'"finished"' in path.read_bytes() for path in self.folder.glob("*")):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def test_the_group_can_read_and_others_cannot(self) -> None:
        for umask in (0, 0o077):
            self.addCleanup(os.umask, os.umask(umask))
            SchedulerHooks(engine := fake.Scheduler(), self.writer)
            engine.serve(Request("a"))
            self.flush()
            modes = [stat.S_IMODE(path.stat().st_mode) for path in (self.folder, *self.folder.iterdir())]
            self.assertEqual(modes, [0o750, 0o640])
            shutil.rmtree(self.folder)

    def test_each_part_names_its_requests_and_no_step_is_lost(self) -> None:
        self.engine.serve(Request("a", max_tokens=400))
        self.assertEqual(set(self.column("header", "lost")), {None})
        self.assertEqual(fake.batches(self.folder), [[("a", 0, 10)]] + [[("a", n, 1)] for n in range(10, 409)])
        steps = [[line for line in part if line["k"] == "scheduled"] for part in fake.parts(self.folder)]
        self.assertGreater(len(steps), 3)
        for number, part in list(enumerate(filter(None, steps)))[1:]:
            self.assertEqual(part[0]["names"], [[1, "a", 10, sum(map(len, steps[:number]))]])

    def test_a_budget_that_was_set_takes_old_runs_but_spares_idle_streams_and_other_files(self) -> None:
        self.folder.mkdir()
        old = self.folder / "servingtrace-20250101T000000Z_00000000-1-1-000001.jsonl"
        other = self.folder / "servingtrace-spans.jsonl"
        for path in (old, other):
            path.touch()
            os.utime(path, (0, 0))
        SchedulerHooks(idle := fake.Scheduler(), self.writer)
        idle.add_request(Request("idle"))
        for _ in range(100):
            self.engine.serve(Request("a", max_tokens=100))
            self.flush()
            self.assertLessEqual(self.used(), MIB)
        self.assertGreater(self.used(), MIB * 0.9)
        self.assertEqual((old.exists(), other.exists()), (False, True))
        self.assertIn("idle", self.column("queued", "id"))

    def test_the_default_budget_spares_other_runs(self) -> None:
        self.folder.mkdir()
        baseline = self.folder / "servingtrace-20250101T000000Z_00000000-1-1-000001.jsonl"
        baseline.write_bytes(b" " * MIB)
        os.utime(baseline, (0, 0))
        stream = Stream(own := fake.new_writer(self.folder, covers_folder=False), ORIGIN)
        for _ in range(200):
            stream.write(time.time_ns(), "preempted", id="a" * 10_000)
            own.flush(PATIENCE)
        self.assertEqual(baseline.stat().st_size, MIB)
        self.assertTrue(1.9 * MIB < self.used() <= 2 * MIB, self.used())

    def test_each_stream_keeps_a_mark_of_its_last_deleted_part(self) -> None:
        self.folder.mkdir()
        for part in 1, 2:
            old = self.folder / f"servingtrace-20250101T000000Z_00000000-1-1-{part:06}.jsonl"
            old.write_bytes(b" " * MIB)
            os.utime(old, (part, part))
        self.engine.serve(Request("a"))
        self.flush()
        [mark] = self.folder.glob("*_00000000-*")
        self.assertEqual((mark, mark.stat().st_size, mark.stat().st_mtime), (old.with_suffix(".deleted"), 0, 2))

    def used(self) -> int:
        return sum(path.stat().st_size for path in self.folder.iterdir())

    def test_many_streams_lose_nothing_far_below_the_budget(self) -> None:
        streams = [Stream(self.writer, ORIGIN) for _ in range(200)]
        for _ in range(3):
            for stream in streams:
                stream.write(time.time_ns(), "preempted", id="a")
            self.flush()
        self.assertEqual(len(self.column("preempted", "id")), 3 * len(streams))

    def test_many_growing_streams_keep_the_budget(self) -> None:
        streams = [Stream(self.writer, ORIGIN) for _ in range(100)]
        for _ in range(20):
            for stream in streams:
                stream.write(time.time_ns(), "preempted", id="a" * 700)
            self.flush()
            self.assertLessEqual(self.used(), MIB)
        self.assertGreater(self.used(), MIB * 0.8)

    def test_small_files_go_only_when_there_are_too_many(self) -> None:
        self.folder.mkdir()
        for part in range(folder.MAX_FILES - 100):
            (self.folder / f"servingtrace-20250101T000000Z_00000000-1-1-{part:06}.jsonl").touch()
        self.engine.serve(Request("a", max_tokens=3000))
        self.flush()
        self.assertGreater(self.used(), MIB / 4)
        self.assertEqual(len(list(self.folder.glob("*_00000000-1-1-*.jsonl"))), folder.MAX_FILES - 100)
        for _ in range(100):
            Stream(self.writer, ORIGIN).write(time.time_ns(), "preempted", id="a")
        self.flush()
        self.assertEqual(len(list(self.folder.glob("*.jsonl"))), folder.MAX_FILES)

    def test_a_long_silence_starts_a_new_part(self) -> None:
        self.engine.serve(Request("a"))
        silence = (folder.IDLE + 1) * 10**9
        with mock.patch("servingtrace_recorder.vllm.scheduler.time_ns", lambda: time.time_ns() + silence):
            self.engine.serve(Request("b"))
        self.assertEqual(self.column("header", "lost"), [None, None])

    def test_a_full_disk_loses_lines_and_says_so(self) -> None:
        self.engine.serve(Request("before"))
        self.flush()
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        with self.assertLogs("servingtrace", "WARNING") as logs:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
            try:
                for _ in range(5):
                    self.engine.serve(Request("during"))
                    self.flush()
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        self.engine.serve(Request("after"))
        self.assertEqual(len(logs.output), 1)
        self.assertEqual(self.column("queued", "id"), ["before", "after"])
        self.assertEqual(self.column("header", "lost"), [None, True])

    def test_a_loss_is_marked_though_the_next_part_had_already_begun(self) -> None:
        self.engine.serve(Request("before"))
        self.flush()
        shutil.rmtree(self.folder)
        with self.assertLogs("servingtrace", "WARNING"):
            self.engine.serve(Request("a", max_tokens=120))
            self.flush()
        self.assertEqual(self.column("header", "lost")[0], True)

    def test_a_hung_disk_neither_blocks_nor_fills_the_memory(self) -> None:
        released, create = threading.Event(), folder.create
        self.addCleanup(released.set)
        with (
            mock.patch.object(folder, "create", lambda *args: released.wait() and create(*args)),
            mock.patch.object(writer, "MAX_PENDING", 5000),
            self.assertLogs("servingtrace", "WARNING"),
        ):
            self.engine.serve(Request("a", max_tokens=1000))
            self.writer.defer((formatted := threading.Event()).set)
            self.assertTrue(formatted.wait(PATIENCE))
            released.set()
            self.assertLess(len(self.column("scheduled", "t")), 50)
            self.engine.serve(Request("after"))
            self.assertEqual(self.column("header", "lost"), [None, True])
        self.assertEqual(self.column("queued", "id"), ["a", "after"])

"""What the unit tests share."""

from __future__ import annotations

import logging
import tempfile
import unittest
from pathlib import Path
from typing import Any

from servingtrace_recorder.scheduler import SchedulerRecorder

from . import fake

PATIENCE = 60

logging.getLogger("vllm").addHandler(logging.NullHandler())


class RecorderCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name, "records")
        self.writer = fake.new_writer(self.folder)
        self.addCleanup(self.flush)
        self.engine = fake.Scheduler()
        SchedulerRecorder(self.engine, self.writer)

    def flush(self) -> None:
        self.writer.flush(PATIENCE)

    def column(self, kind: str, key: str) -> list[Any]:
        self.flush()
        return [line.get(key) for line in fake.lines(self.folder, kind)]

"""What the unit tests share."""

from __future__ import annotations

import logging
import tempfile
import unittest
from pathlib import Path
from typing import Any

from servingtrace_recorder.vllm.scheduler import SchedulerHooks

from . import fake

PATIENCE = 60
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

logging.getLogger("servingtrace").addHandler(logging.NullHandler())


class RecorderCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name, "records")
        self.writer = fake.new_writer(self.folder)
        self.addCleanup(self.flush)
        self.engine = fake.Scheduler()
        SchedulerHooks(self.engine, self.writer)

    def flush(self) -> None:
        self.writer.flush(PATIENCE)

    def column(self, kind: str, key: str) -> list[Any]:
        self.flush()
        return [line.get(key) for line in fake.lines(self.folder, kind)]

"""The times that a worker hands to the scheduler with each result."""

from __future__ import annotations

import pickle
import sys
import time
from types import SimpleNamespace
from typing import Any
from unittest import mock

from servingtrace_recorder.vllm.worker import WorkerHooks

from .case import RecorderCase
from .fake import Request

LAUNCH = 0.01


class Worker:
    def __init__(self, asynchronous: bool) -> None:
        class Pending:
            def get_output(self) -> Any:
                return SimpleNamespace(req_ids=["a"])

        self.pending, self.asynchronous = Pending, asynchronous

    def execute_model(self, scheduler_output: Any) -> None:
        time.sleep(LAUNCH)

    def sample_tokens(self, grammar_output: None) -> Any:
        return self.pending() if self.asynchronous else self.pending().get_output()


class DeviceEvent:
    reached = True

    def __init__(self, enable_timing: bool) -> None:
        pass

    def record(self) -> None:
        pass

    def query(self) -> bool:
        return self.reached

    def elapsed_time(self, end: DeviceEvent) -> float:
        assert self.reached, "it would wait for the device"
        return 12.5


class WorkerTest(RecorderCase):
    def step(self, asynchronous: bool, device_time: bool = False) -> None:
        WorkerHooks(worker := Worker(asynchronous), device_time)
        self.engine.add_request(Request("a", max_tokens=1))
        worker.execute_model(batch := self.engine.schedule())
        result = worker.sample_tokens(None)
        result = result.get_output() if asynchronous else result
        self.engine.update_from_output(batch, pickle.loads(pickle.dumps(result)))

    def test_the_host_time_reaches_the_steps_line(self) -> None:
        self.step(asynchronous=True)
        self.step(asynchronous=False)
        columns = [self.column("executed", key) for key in ("host", "launch", "took")]
        self.assertEqual([LAUNCH * 1e9 <= host <= launch <= took for host, launch, took in zip(*columns)], [True, True])
        self.assertEqual(self.column("executed", "device"), [None, None])

    def test_the_device_time_is_read_only_once_the_device_is_done(self) -> None:
        with mock.patch.dict(sys.modules, torch=SimpleNamespace(Event=DeviceEvent)):
            self.step(asynchronous=True, device_time=True)
            with mock.patch.object(DeviceEvent, "reached", False):
                self.step(asynchronous=True, device_time=True)
        self.assertEqual(self.column("executed", "device"), [12_500_000, None])

    def test_a_device_without_events_costs_a_warning(self) -> None:
        with mock.patch.dict(sys.modules, torch=SimpleNamespace()), self.assertLogs("servingtrace", "WARNING"):
            self.step(asynchronous=True, device_time=True)
        self.assertEqual(self.column("finished", "reason"), ["length"])

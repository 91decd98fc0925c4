"""Hooks into a worker, which times each step and writes nothing.

The times ride on the step's result, so they reach the scheduler from any process or host, and need no pairing.
"""

from __future__ import annotations

import os
import sys
from time import perf_counter_ns, time_ns
from typing import Any

from .. import hooks
from ..scheduler import WorkerTimes
from ..settings import Settings

# The attribute of a result that holds them, as a plain tuple.
_TIMES = "servingtrace_times"
# The attribute of a result that the device is still working on.
_PENDING = "servingtrace_pending"
_UNKNOWN = WorkerTimes()
# Holds this process if it has a worker.
_worker_processes: set[int] = set()


def install(worker_class: Any, settings: Settings) -> None:
    hooks.after_init(worker_class, lambda worker: WorkerHooks(worker, settings.device_time))


def times_of(result: Any, scheduled: int) -> WorkerTimes:
    """Returns the times of a step that was scheduled at a time."""
    times = getattr(result, _TIMES, None)
    if times is None:
        return _UNKNOWN
    host, device, launched = times
    return WorkerTimes(host, device, max(launched - scheduled, 0) if os.getpid() in _worker_processes else 0)


class _Step:
    def __init__(self) -> None:
        self.host: int | None = None
        # When the worker's last call for it returned.
        self.launched = 0
        self.events: list[Any] = []

    def mark_device(self) -> None:
        """Has the device note the time when it gets here. Nothing waits for that."""
        self.events.append(sys.modules["torch"].Event(enable_timing=True))
        self.events[-1].record()

    def attach(self, result: Any) -> None:
        device = None
        if len(self.events) == 2 and self.events[1].query():
            device = int(self.events[0].elapsed_time(self.events[1]) * 1e6)
        if getattr(result, "req_ids", None):  # An empty result is shared between steps.
            setattr(result, _TIMES, (self.host, device, self.launched))


class WorkerHooks:
    def __init__(self, worker: Any, device_time: bool) -> None:
        _worker_processes.add(os.getpid())
        self._device_time = device_time
        self._step: _Step | None = None
        self._call_start = 0
        # The step whose result is being collected. That can be on another thread, but is on only one.
        self._collecting: _Step | None = None
        self._watched_results: set[type] = set()
        self._watcher = hooks.Watcher(worker)
        self._watcher.watch(execute_model=(self._executing, self._returned))
        self._watcher.watch_if_present(sample_tokens=(self._sampling, self._returned))

    def _executing(self, scheduler_output: Any, *_: Any, **__: Any) -> None:
        self._step = None
        if scheduler_output.total_num_scheduled_tokens:
            step = _Step()
            if self._device_time:
                step.mark_device()
            self._step, self._call_start = step, perf_counter_ns()

    def _sampling(self, *_: Any, **__: Any) -> None:
        self._call_start = perf_counter_ns()

    def _returned(self, result: Any) -> None:
        step, pending = self._step, hasattr(result, "get_output")
        if step is None:
            return
        # A call that returns the tokens has waited for the device, so its time is not the host's.
        if result is None or pending:
            step.host = (step.host or 0) + perf_counter_ns() - self._call_start
        if result is None:
            return  # Sampling follows.
        self._step, step.launched = None, time_ns()
        if self._device_time:
            step.mark_device()
        if not pending:
            step.attach(result)
            return
        if type(result) not in self._watched_results:
            # On the class: a hook on the result would be a cycle, which keeps its tensors until a garbage collection.
            self._watched_results.add(type(result))
            self._watcher.watch_on(type(result), get_output=(self._collect, self._collected))
        setattr(result, _PENDING, step)

    def _collect(self, pending: Any, *_: Any, **__: Any) -> None:
        self._collecting = vars(pending).pop(_PENDING, None)

    def _collected(self, result: Any) -> None:
        if self._collecting is not None:
            self._collecting.attach(result)

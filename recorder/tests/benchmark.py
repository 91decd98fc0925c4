"""benchmark.py [FOLDER]: what the recorder adds to a step of 256 requests, of which one ends and one joins.

FOLDER holds the servingtrace_recorder of 0.1, to compare with. Run it with `make bench-recorder`.
"""

from __future__ import annotations

import gc
import importlib.util
import os
import statistics
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from servingtrace_recorder.settings import MIB
from servingtrace_recorder.vllm import worker
from servingtrace_recorder.vllm.scheduler import SchedulerHooks

from . import fake, sglang_replay

REQUESTS, STEPS, ROUNDS = 256, 2000, 7
# As at 200 steps a second. The replay is far quicker, and would pile up thousands.
STEPS_A_WRITE = 20
PROMPT, SHARED_BLOCKS = 1000, 20
SHARED = fake.chain(*range(SHARED_BLOCKS))

# Hooks a recorder into a scheduler, and returns its writer.
Attach = Callable[[Any, str], Any]
# Given a folder, returns a recorder's writer, and what runs the step of a number under that recorder.
StartReplay = Callable[[str], tuple[Any, Callable[[int], None]]]


class Step(NamedTuple):
    added: list[fake.Request]
    batch: Any
    ended: fake.Request


class Cost(NamedTuple):
    """Microseconds of CPU on the engine's thread and on all, and bytes."""

    thread: float
    process: float
    size: float


def new_request(number: int, max_tokens: int) -> fake.Request:
    request = fake.Request(f"chatcmpl-{number:016x}-{number:08x}", max_tokens=max_tokens)
    request.num_prompt_tokens, request.sampling_params.logprobs = PROMPT, None
    request.block_hashes = SHARED + [os.urandom(32) for _ in range((PROMPT + max_tokens) // 16 - SHARED_BLOCKS)]
    return request


def write_script() -> list[Step]:
    engine, script = fake.Scheduler(), []
    added = [new_request(i, i + 1) for i in range(REQUESTS)]
    for step in range(STEPS):
        for request in added:
            engine.add_request(request)
        batch, oldest = engine.schedule(), engine.running[0]
        engine.update_from_output(batch, None)
        script.append(Step(added, batch, oldest))
        added = [new_request(REQUESTS + step, REQUESTS)]
    return script


class Replay(fake.Scheduler):
    """Does next to no work of its own, so that the time taken is the recorder's."""

    def __init__(self, script: list[Step]) -> None:
        super().__init__()
        self.script = deque(script)
        self.requests = {request.request_id: request for step in script for request in step.added}
        self.running = list(script[0].added)
        self.outputs = {0: SimpleNamespace(outputs=[None] * REQUESTS)}

    def add_request(self, request: fake.Request) -> None:
        pass

    def schedule(self, throttle: bool = False) -> Any:
        return self.script[0].batch

    def update_from_output(self, scheduler_output: Any, model_runner_output: Any) -> dict[int, Any]:
        self._free_request(self.script.popleft().ended)
        return self.outputs

    def _free_request(self, request: fake.Request) -> None:
        pass

    def _preempt_request(self, request: fake.Request) -> None:
        pass


def replay_vllm(attach: Attach, script: list[Step], folder: str) -> tuple[Any, Callable[[int], None]]:
    replay, result = Replay(script), SimpleNamespace(servingtrace_times=(1_234_567, None, 0))
    worker._worker_processes.clear()

    def run(step: int) -> None:
        for request in script[step].added:
            replay.add_request(request)
        replay.update_from_output(replay.schedule(), result)

    return attach(replay, folder), run


def replay_vllm_and_worker(script: list[Step], folder: str) -> tuple[Any, Callable[[int], None]]:
    """With one device vLLM launches its steps from the engine's thread, as SGLang always does."""
    replay, result = Replay(script), SimpleNamespace(req_ids=[None] * REQUESTS)
    device = SimpleNamespace(execute_model=lambda _: None, sample_tokens=lambda _: result)
    worker.WorkerHooks(device, device_time=False)

    def run(step: int) -> None:
        for request in script[step].added:
            replay.add_request(request)
        device.execute_model(batch := replay.schedule())
        replay.update_from_output(batch, device.sample_tokens(None))

    return attach_current(replay, folder), run


def measure(start_replay: StartReplay) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        writer, run = start_replay(folder)
        thread, process = 0.0, time.process_time()
        for first in range(0, STEPS, STEPS_A_WRITE):
            start = time.thread_time()
            for step in range(first, first + STEPS_A_WRITE):
                run(step)
            thread += time.thread_time() - start
            writer.flush(60)
        process = time.process_time() - process
        if len(fake.lines(Path(folder), "finished")) != STEPS or len(fake.lines(Path(folder), "executed")) != STEPS:
            sys.exit("the recorder lost lines")
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
    return Cost(thread / STEPS * 1e6, process / STEPS * 1e6, size / STEPS)


def attach_current(scheduler: Any, folder: str) -> Any:
    SchedulerHooks(scheduler, writer := fake.new_writer(Path(folder), 1024 * MIB))
    return writer


def load_first_release(source: Path) -> Attach:
    spec = importlib.util.spec_from_file_location("first_release", source / "servingtrace_recorder" / "__init__.py")
    assert spec is not None and spec.loader is not None
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)

    def attach(scheduler: Any, folder: str) -> Any:
        writer = package.Writer(package.settings.Settings(folder, 1024 * MIB, fake.RUN))
        package.scheduler.SchedulerRecorder(scheduler, writer)
        return writer

    return attach


def main() -> None:
    script, sglang_script = write_script(), sglang_replay.write_script(REQUESTS, STEPS, PROMPT, 16 * SHARED_BLOCKS)
    replays: dict[str, StartReplay] = {
        "vLLM": partial(replay_vllm, attach_current, script),
        "vLLM with its worker": partial(replay_vllm_and_worker, script),
        "SGLang": partial(sglang_replay.start, sglang_script),
    }
    if len(sys.argv) > 1:
        replays["vLLM with 0.1"] = partial(replay_vllm, load_first_release(Path(sys.argv[1])), script)
    gc.freeze()  # As the engines do with what they have at their start.
    rounds = [[measure(replay) for replay in replays.values()] for _ in range(ROUNDS)]
    costs = {name: Cost(*map(statistics.median, zip(*runs))) for name, runs in zip(replays, zip(*rounds))}
    for name, cost in costs.items():
        print(
            f"{name}: {cost.thread:.1f} us on the engine's thread, {cost.process:.1f} us in all, {cost.size:.0f} bytes"
        )
    for name, other in ("SGLang", "vLLM"), ("SGLang", "vLLM with its worker"), ("vLLM", "vLLM with 0.1"):
        if other in costs:
            thread, process, size = map(float.__truediv__, costs[name], costs[other])
            print(
                f"{name} to {other}: {thread:.2f} on the engine's thread, {process:.2f} in all, {size:.2f} of the bytes"
            )


if __name__ == "__main__":
    main()

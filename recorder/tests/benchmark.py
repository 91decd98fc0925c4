"""What the recorder adds to a step of 256 requests. Run it with `make bench-recorder`."""

from __future__ import annotations

import tempfile
import time
from collections import deque
from pathlib import Path
from typing import Any

from servingtrace_recorder.scheduler import SchedulerRecorder
from servingtrace_recorder.settings import MIB

from . import fake

REQUESTS, STEPS, ROUNDS = 256, 4000, 5


def new_request(number: int, max_tokens: int) -> fake.Request:
    request = fake.Request(f"chatcmpl-{number:032x}", max_tokens=max_tokens)
    request.num_prompt_tokens = 1000
    return request


class Replay(fake.Scheduler):
    """Does no work of its own, so that all the time taken is the recorder's."""

    def __init__(self, script: list[tuple[list[fake.Request], Any, list[fake.Request]]]) -> None:
        super().__init__()
        self.batches = deque(batch for _, batch, _ in script)
        self.requests = {request.request_id: request for added, _, _ in script for request in added}
        self.running = list(script[0][0])

    def add_request(self, request: fake.Request) -> None:
        pass

    def schedule(self, throttle: bool = False) -> Any:
        return self.batches.popleft()

    def update_from_output(self, scheduler_output: Any, model_runner_output: object) -> None:
        pass

    def _free_request(self, request: fake.Request) -> None:
        pass


def main() -> None:
    # In each step one request ends and another joins.
    engine, script = fake.Scheduler(), []
    added = [new_request(i, i + 1) for i in range(REQUESTS)]
    for step in range(STEPS):
        for request in added:
            engine.add_request(request)
        batch, oldest = engine.schedule(), engine.running[0]
        engine.update_from_output(batch, None)
        script.append((added, batch, [oldest]))
        added = [new_request(REQUESTS + step, REQUESTS)]

    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            replay, writer = Replay(script), fake.new_writer(Path(folder), 1024 * MIB)
            SchedulerRecorder(replay, writer)
            thread, process = time.thread_time(), time.process_time()
            for added, _, ended in script:
                for request in added:
                    replay.add_request(request)
                replay.step()
                for request in ended:
                    replay._free_request(request)
            thread = time.thread_time() - thread
            writer.flush(60)
            process = time.process_time() - process
            size = sum(path.stat().st_size for path in Path(folder).iterdir())
            written = sum(len(line["refs"]) == REQUESTS for line in fake.lines(Path(folder), "scheduled"))
        print(
            f"{thread / STEPS * 1e6:.0f} us of CPU a step on the engine's thread, {process / STEPS * 1e6:.0f} us with"
            f" the writer's; {size / STEPS:.0f} bytes a step; {written} of {STEPS} steps written"
        )


if __name__ == "__main__":
    main()

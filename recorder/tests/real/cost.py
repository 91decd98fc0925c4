"""cost.py MODEL: what the recorder adds to the time of a real scheduler, under the load of tests/benchmark.py."""

from __future__ import annotations

import itertools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from servingtrace_recorder.settings import MIB
from servingtrace_recorder.vllm.scheduler import SchedulerHooks

from .. import fake
from .server import prompt

REQUESTS, STEPS, PROMPT = 256, 600, 700


def main(model: str) -> None:
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    import vllm
    from vllm.v1.outputs import ModelRunnerOutput
    from vllm.v1.request import Request

    options = {"load_format": "dummy", "enforce_eager": True, "dtype": "float32", "max_model_len": 1024}
    sizes = {"max_num_seqs": 512, "max_num_batched_tokens": 2048, "block_size": 16, "num_gpu_blocks_override": 20_000}
    llm = vllm.LLM(model, disable_log_stats=False, async_scheduling=False, **options, **sizes)
    core = llm.llm_engine.engine_core.engine_core
    scheduler, numbers = core.scheduler, itertools.count()
    sampling = vllm.SamplingParams(max_tokens=REQUESTS, ignore_eos=True)

    inside = [0.0]

    def time_calls(name: str) -> None:
        original = getattr(scheduler, name)

        def timed(*args: Any) -> Any:
            start = time.thread_time()
            result = original(*args)
            inside[0] += time.thread_time() - start
            return result

        setattr(scheduler, name, timed)

    def step() -> tuple[float, float]:
        """Returns the seconds in the scheduler's own methods, and around them."""
        number = next(numbers)
        name, tokens = f"chatcmpl-{number:016x}-{number:08x}", prompt(number, PROMPT)
        request = Request(name, tokens, sampling, None, block_hasher=core.request_block_hasher)
        inside[0], start = 0, time.thread_time()
        scheduler.add_request(request)
        batch = scheduler.schedule()
        spent = time.thread_time() - start
        ids = list(batch.num_scheduled_tokens)
        result = ModelRunnerOutput(ids, {name: i for i, name in enumerate(ids)}, [[10] for _ in ids])
        start = time.thread_time()
        scheduler.update_from_output(batch, result)
        return inside[0], spent + time.thread_time() - start - inside[0]

    for name in "add_request", "schedule", "update_from_output":
        time_calls(name)
    with tempfile.TemporaryDirectory() as folder:
        SchedulerHooks(scheduler, writer := fake.new_writer(Path(folder), 1024 * MIB))
        own, recorder = map(statistics.median, zip(*[step() for _ in range(REQUESTS + STEPS)][REQUESTS:]))
        writer.flush(60)
    print(f"{len(scheduler.running) + 1} requests: the scheduler takes {own * 1e6:.0f} us of CPU a step,", end=" ")
    print(f"and the recorder {recorder * 1e6:.0f} us, or {recorder / own:.1%} of that")


if __name__ == "__main__":
    main(sys.argv[1])

"""The load of benchmark.py as SGLang runs it with mixed steps, so that each step has the same members as vLLM's."""

from __future__ import annotations

import os
from array import array
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from servingtrace_recorder.settings import MIB
from servingtrace_recorder.sglang.scheduler import SchedulerHooks

from . import fake, fake_sglang
from .fake_sglang import Request


class Step(NamedTuple):
    added: list[Request]
    plan: Any
    output: Any


def write_script(requests: int, steps: int, prompt: int, shared: int) -> list[Step]:
    def new_request(number: int, max_tokens: int) -> Request:
        request = Request(f"{number:032x}", prompt, max_tokens)
        request.origin_input_ids[shared:] = array("q", os.urandom(8 * (prompt - shared)))
        return request

    script, added = [], [new_request(i, i + 1) for i in range(requests)]
    running: list[Request] = []
    for step in range(steps):
        decoding = [(request, prompt + len(request.output_ids)) for request in running]
        batch = fake_sglang.batch([(request, prompt, prompt) for request in added], decoding)
        for request in batch.reqs:
            request.output_ids.append(step)
            if len(request.output_ids) == request.sampling_params.max_new_tokens:
                request.finished_len = len(request.output_ids)
        script.append(Step(added, SimpleNamespace(batch_to_run=batch), fake_sglang.output_of(batch.reqs)))
        running = [request for request in batch.reqs if not request.finished()]
        added = [new_request(requests + step, requests)]
    return script


class Replay(fake_sglang.Scheduler):
    """Does next to no work of its own, so that the time taken is the recorder's."""

    def get_next_batch_to_run(self, running_batch: Any) -> Any:
        return running_batch

    def process_batch_result(self, batch: Any, result: Any) -> None:
        self.batch_result_processor.move_logprobs_to_cpu()
        self.ipc_channels.send_to_detokenizer.send_output(result)


def start(script: list[Step], folder: str) -> tuple[Any, Callable[[int], None]]:
    replay = Replay(mixed=True)
    SchedulerHooks(replay, writer := fake.new_writer(Path(folder), 1024 * MIB))

    def run(step: int) -> None:
        added, plan, output = script[step]
        for request in added:
            replay._add_request_to_queue(request)
        batch = replay.get_next_batch_to_run(plan).batch_to_run
        replay.run_batch(batch)
        replay.process_batch_result(batch, output)

    return writer, run

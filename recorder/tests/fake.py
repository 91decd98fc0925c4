"""A stand-in for the parts of vLLM that the recorder touches."""

from __future__ import annotations

import json
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from servingtrace_recorder.settings import MIB, Settings
from servingtrace_recorder.writer import Writer

RUN = "20260101T000000Z_0123abcd"
SECRET_TOKEN = 987654321


class Request:
    def __init__(self, request_id: str, prompt: int = 10, max_tokens: int = 3, traceparent: str = "") -> None:
        self.request_id, self.num_prompt_tokens, self.arrival_time = request_id, prompt, time.time()
        self.prompt_token_ids = [SECRET_TOKEN] * prompt
        self.sampling_params: Any = SimpleNamespace(max_tokens=max_tokens, logprobs=5, prompt_logprobs=None)
        self.lora_request: Any = None
        self.trace_headers = {"traceparent": traceparent} if traceparent else None
        self.status = SimpleNamespace(name="WAITING")
        self.num_computed_tokens = self.num_output_tokens = 0
        self.max_tokens = max_tokens

    def get_finished_reason(self) -> str:
        return "length" if self.num_output_tokens == self.max_tokens else "abort"


class Scheduler:
    def __init__(self) -> None:
        self.vllm_config = SimpleNamespace(
            model_config=SimpleNamespace(served_model_name="model"),
            parallel_config=SimpleNamespace(data_parallel_size=1),
        )
        self.kv_cache_manager = SimpleNamespace(usage=0.25)
        self.requests: dict[str, Request] = {}
        self.running: list[Request] = []
        self.waiting: list[Request] = []
        self.victim: Request | None = None

    def add_request(self, request: Request) -> None:
        self.requests[request.request_id] = request
        self.waiting.append(request)

    def get_request_counts(self) -> tuple[int, int]:
        return len(self.running), len(self.waiting)

    def schedule(self, throttle: bool = False) -> Any:
        new, self.waiting = self.waiting, []
        if self.victim:
            self.running.remove(self.victim)
            self.victim.status.name, self.victim.num_computed_tokens = "PREEMPTED", 0
            self.waiting, self.victim = [self.victim], None
        tokens = {
            r.request_id: r.num_prompt_tokens + r.num_output_tokens - r.num_computed_tokens for r in self.running + new
        }
        batch = SimpleNamespace(
            num_scheduled_tokens=tokens,
            total_num_scheduled_tokens=sum(tokens.values()),
            scheduled_new_reqs=[SimpleNamespace(req_id=r.request_id, num_computed_tokens=0) for r in new],
            scheduled_cached_reqs=SimpleNamespace(
                req_ids=[r.request_id for r in self.running],
                num_computed_tokens=[r.num_computed_tokens for r in self.running],
            ),
        )
        self.running += new
        for request in self.running:
            request.status.name = "RUNNING"
            request.num_computed_tokens += tokens[request.request_id]
        return batch

    def update_from_output(self, scheduler_output: Any, model_runner_output: object) -> object:
        for request in map(self.requests.get, scheduler_output.num_scheduled_tokens):
            if request:
                request.num_output_tokens += 1
                if request.num_output_tokens == request.max_tokens:
                    self._free_request(request)
        return model_runner_output

    def _free_request(self, request: Request) -> None:
        self.running.remove(self.requests.pop(request.request_id))

    def step(self) -> None:
        self.update_from_output(self.schedule(), None)

    def serve(self, *requests: Request) -> None:
        for request in requests:
            self.add_request(request)
        while self.requests:
            self.step()


class OutputProcessor:
    def __init__(self) -> None:
        self.request_states: dict[str, object] = {}

    def add_request(self, request: Any, prompt: str, parent_req: Any = None, request_index: int = 0) -> None:
        self.request_states[request.request_id] = prompt

    def process_outputs(self, finished: list[Any], stopped_here: list[str]) -> Any:
        for state in finished:
            self._update_stats_from_finished(state, "stop", None)
        return SimpleNamespace(reqs_to_abort=stopped_here)

    def abort_requests(self, request_ids: list[str]) -> list[str]:
        return [request_id for request_id in request_ids if request_id in self.request_states]

    def _update_stats_from_finished(self, req_state: Any, finish_reason: str, iteration_stats: None) -> None:
        del self.request_states[req_state.request_id]


def new_writer(folder: Path, budget: int = MIB) -> Writer:
    return Writer(Settings(str(folder), budget, RUN))


def parts(folder: Path) -> list[list[dict[str, Any]]]:
    return [[json.loads(line) for line in path.read_text().splitlines()] for path in sorted(folder.glob("*.jsonl"))]


def lines(folder: Path, kind: str) -> list[dict[str, Any]]:
    return [line for part in parts(folder) for line in part if line["k"] == kind]

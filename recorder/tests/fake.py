"""A stand-in for the parts of vLLM that the recorder touches."""

from __future__ import annotations

import hashlib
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
        self.block_hashes: list[bytes] = []
        self.drafts = 0

    @property
    def num_tokens(self) -> int:
        return self.num_prompt_tokens + self.num_output_tokens

    def get_finished_reason(self) -> str:
        return "length" if self.num_output_tokens == self.max_tokens else "abort"


def output(request_id: str, tokens: int = 1, finished: bool = False) -> Any:
    return SimpleNamespace(request_id=request_id, new_token_ids=[SECRET_TOKEN] * tokens, finished=finished)


def chain(*blocks: object) -> list[bytes]:
    """Returns a hash for each block that stands for it and all before it."""
    return [hashlib.sha256(repr(blocks[: i + 1]).encode()).digest() for i in range(len(blocks))]


class Scheduler:
    def __init__(self) -> None:
        self.vllm_config = SimpleNamespace(
            model_config=SimpleNamespace(served_model_name="model"),
            parallel_config=SimpleNamespace(data_parallel_size=1),
            cache_config=SimpleNamespace(block_size=16, num_gpu_blocks=900),
            scheduler_config=SimpleNamespace(max_num_seqs=8),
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
            self.put_back(self.victim)
            self.victim = None
        tokens = {r.request_id: max(r.num_tokens - r.num_computed_tokens, 1) + r.drafts for r in self.running + new}
        batch = SimpleNamespace(
            num_scheduled_tokens=tokens,
            total_num_scheduled_tokens=sum(tokens.values()),
            scheduled_spec_decode_tokens={r.request_id: [-1] * r.drafts for r in self.running + new if r.drafts},
            scheduled_new_reqs=[
                SimpleNamespace(req_id=r.request_id, num_computed_tokens=r.num_computed_tokens) for r in new
            ],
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

    def put_back(self, request: Request) -> None:
        self.running.remove(request)
        request.status.name, request.num_computed_tokens = "PREEMPTED", 0
        self.waiting.append(request)

    def update_from_output(self, scheduler_output: Any, model_runner_output: Any) -> dict[int, Any]:
        """The result's `yields` gives the requests that get other than one token."""
        outputs, yields = [], getattr(model_runner_output, "yields", {})
        for request in map(self.requests.get, scheduler_output.num_scheduled_tokens):
            if request and (count := yields.get(request.request_id, 1)):
                outputs.append(output(request.request_id, count))
                request.num_output_tokens += count
                request.num_computed_tokens -= request.drafts + 1 - count
                if request.num_output_tokens == request.max_tokens:
                    self._free_request(request)
        return {0: SimpleNamespace(outputs=outputs)}

    def _free_request(self, request: Request) -> None:
        self.running.remove(self.requests.pop(request.request_id))

    def step(self, **result: Any) -> None:
        self.update_from_output(self.schedule(), SimpleNamespace(**{"kv_connector_output": None, **result}))

    def serve(self, *requests: Request) -> None:
        for request in requests:
            self.add_request(request)
        while self.requests:
            self.step()


class OutputProcessor:
    def __init__(self) -> None:
        self.request_states: dict[str, Any] = {}

    def add_request(self, request: Any, prompt: str, parent_req: Any = None, request_index: int = 0) -> None:
        detokenizer = SimpleNamespace(output_token_ids=[])
        state = SimpleNamespace(request_id=request.request_id, detokenizer=detokenizer, input_chunk_queue=None)
        self.request_states.setdefault(request.request_id, state)

    def process_outputs(self, engine_core_outputs: list[Any], stopped_here: tuple[str, ...] = ()) -> Any:
        for output in engine_core_outputs:
            state = self.request_states[output.request_id]
            state.detokenizer.output_token_ids += output.new_token_ids
            if output.finished:
                self._update_stats_from_finished(state, "stop", None)
        return SimpleNamespace(reqs_to_abort=stopped_here)

    def abort_requests(self, request_ids: list[str]) -> list[str]:
        return [request_id for request_id in request_ids if request_id in self.request_states]

    def _update_stats_from_finished(self, req_state: Any, finish_reason: str, iteration_stats: None) -> None:
        del self.request_states[req_state.request_id]


def new_writer(folder: Path, budget: int = MIB, covers_folder: bool = True) -> Writer:
    return Writer(Settings(str(folder), budget, RUN, covers_folder))


def parts(folder: Path) -> list[list[dict[str, Any]]]:
    return [[json.loads(line) for line in path.read_text().splitlines()] for path in sorted(folder.glob("*.jsonl"))]


def lines(folder: Path, kind: str) -> list[dict[str, Any]]:
    return [line for part in parts(folder) for line in part if line["k"] == kind]


def batches(folder: Path) -> list[list[tuple[str, int, int]]]:
    """Returns each step's members as (id, computed, tokens). It reads each part alone, by docs/recorder-format.md."""
    steps = []
    for part in parts(folder):
        ids: dict[int, str] = {}
        members: dict[int, list[int]] = {}
        for line in part:
            ids.update((ref, name) for ref, name, *_ in line.get("names", ()))
            if line["k"] == "queued":
                ids[line["ref"]] = line["id"]
            elif line["k"] == "finished":
                members.pop(line.get("ref", 0), None)
            elif line["k"] == "scheduled":
                sitting_out = members
                staying = (
                    []
                    if "refs" in line or "apart" in line
                    else [ref for ref in members if ref not in line.get("left", ())]
                )
                members = {ref: [sum(members[ref]), 1] for ref in staying}
                joined = line.get("refs") or line.get("apart") or line.get("joined", ())
                for ref, computed in zip(joined, line.get("computed", ())):
                    members[ref] = [computed, 1]
                for member, tokens in zip(reversed(members.values()), reversed(line.get("tokens", ()))):
                    member[1] = tokens
                assert line["context"] == sum(computed for computed, _ in members.values())
                steps.append([(ids[ref], computed, tokens) for ref, (computed, tokens) in members.items()])
                members = sitting_out if "apart" in line else members
    return steps

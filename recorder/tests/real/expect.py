"""expect.py SCENARIO FOLDER: turns truth.jsonl and steps.jsonl, the engine's own log of a run, into expected.json."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

# The limits are those of the msServiceProfiler recording of the same kind of load.
LIMITS = {"step_start_ms": 35, "other_ms": 35, "median_ms": 1}
STEP_END_MS = {"basic": 2, "chunked": 2, "preempt": 6, "parallel": 6, "offline": 4}


def outcome(truth: dict[str, Any]) -> str:
    status = truth["engine"]["status"]
    if truth["request_id"] == "hang-up":
        return "aborted"  # SGLang's scheduler is not always told.
    if status == "FINISHED_ABORTED":
        return "stopped" if truth["finish_reason"] == "stop" else "aborted"
    return {"FINISHED_ERROR": "aborted", None: "unfinished"}.get(status, "completed")


def request(truth: dict[str, Any], scenario: str) -> dict[str, Any]:
    engine = truth["engine"]
    fields = {
        "id": truth["request_id"],
        "outcome": [outcome(truth)],
        "input_tokens": truth["prompt_tokens"],
        "output_tokens": engine["output_tokens"],
        "cached_tokens": truth["cached_tokens"],
        "preemptions": truth["preemptions"],
        "steps": engine["steps"],
        # Over HTTP a request comes before vLLM stamps it. The clients' own times check that.
        "arrival_ns": truth["arrival_ns"] if scenario in ("offline", "streamed-input") else None,
        "queued_ns": truth["queued_ns"],
        "scheduled_ns": truth["scheduled_ns"],
        "first_token_ns": engine["first_token_step_end_ns"],
        "last_token_ns": engine["last_token_step_end_ns"],
    }
    if scenario == "streamed-input":
        # vLLM counts anew with each chunk, and ends the request as if it were aborted.
        fields.update(outcome=["completed"], output_tokens=engine["sampled_tokens"])
        del fields["input_tokens"], fields["cached_tokens"]
    return {key: value for key, value in fields.items() if value is not None}


def steps(truths: list[dict[str, Any]], prompts: dict[str, int]) -> list[dict[str, Any]]:
    result = []
    ends: dict[int, int] = {}
    recomputing = set()
    for step in truths:
        prefills = []
        for share in step["requests"]:
            if share.get("resumed"):
                recomputing.add(share["id"])
            prompt = share.get("prompt_tokens") or prompts[share["id"]]
            if share["id"] in recomputing or share["computed_tokens_before"] < prompt:
                prefills.append(share["scheduled_tokens"])
            if share["sampled_tokens"]:
                recomputing.discard(share["id"])
        if step["requests"]:
            # A step that was handed over early starts when the one before it ends.
            start = max(step["start_ns"], ends.get(step["pid"], 0))
            ends[step["pid"]] = step["end_ns"]
            shape = {"requests": len(step["requests"]), "tokens": step["total_scheduled_tokens"]}
            shape["phase"] = {0: "decode", len(step["requests"]): "prefill"}.get(len(prefills), "mixed")
            result.append({"start_ns": start, "end_ns": step["end_ns"], **shape, "prefill_tokens": sum(prefills)})
    return result


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def rows(items: list[dict[str, Any]]) -> str:
    return "[\n  " + ",\n  ".join(map(json.dumps, items)) + "\n ]"


if __name__ == "__main__":
    scenario, folder = sys.argv[1], Path(sys.argv[2])
    truths = read(folder / "truth.jsonl")
    requests = [request(truth, scenario) for truth in truths if not truth.get("internal")]
    prompts = {truth["request_id"]: truth["prompt_tokens"] for truth in truths}
    (folder / "expected.json").write_text(
        f'{{\n "limits": {json.dumps({"step_end_ms": STEP_END_MS.get(scenario, 9), **LIMITS})},\n "forward_spans": 0,\n'
        f' "requests": {rows(requests)},\n "steps": {rows(steps(read(folder / "steps.jsonl"), prompts))}\n}}\n'
    )

"""expect.py SCENARIO FOLDER: turns truth.jsonl and steps.jsonl, vLLM's own log of a run, into expected.json."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

# The limits are those of the msServiceProfiler recording of the same kind of load.
LIMITS = {"step_start_ms": 35, "other_ms": 35, "median_ms": 1}
STEP_END_MS = {"basic": 2, "chunked": 2, "preempt": 6, "async": 9, "spec": 9, "parallel": 6, "offline": 4}


def request(truth: dict[str, Any]) -> dict[str, Any]:
    engine = truth["engine"]
    outcome = "completed"
    if engine["status"] == "FINISHED_ABORTED":
        outcome = "aborted" if truth["finish_reason"] == "abort" else "stopped"
    fields = {
        "id": truth["request_id"],
        "outcome": [outcome],
        "input_tokens": truth["prompt_tokens"],
        "output_tokens": engine["output_tokens"],
        "cached_tokens": truth["cached_tokens"],
        "preemptions": truth["preemptions"],
        "steps": engine["steps"],
        "arrival_ns": truth["arrival_ns"],
        "queued_ns": truth["queued_ns"],
        "scheduled_ns": truth["scheduled_ns"],
        "first_token_ns": engine["first_token_step_end_ns"],
        "last_token_ns": engine["last_token_step_end_ns"],
    }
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
            if share["id"] in recomputing or share["computed_tokens_before"] < prompts[share["id"]]:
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
    requests = [request(truth) for truth in read(folder / "truth.jsonl")]
    prompts = {r["id"]: r["input_tokens"] for r in requests}
    (folder / "expected.json").write_text(
        f'{{\n "limits": {json.dumps({"step_end_ms": STEP_END_MS[scenario], **LIMITS})},\n "forward_spans": 0,\n'
        f' "requests": {rows(requests)},\n "steps": {rows(steps(read(folder / "steps.jsonl"), prompts))}\n}}\n'
    )

"""load.py SCENARIO MODEL OUT: runs a real vLLM under a load, and writes what its clients saw to OUT.

MODEL needs 1,024 positions and 200 tokens. Its weights are not read.
"""

from __future__ import annotations

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from . import recent
from .server import Answer, crowd, prompt, serving, told

SMALL_CACHE = ["--max-num-batched-tokens", "256", "--num-gpu-blocks-override", "36", "--block-size", "16"]
SERVERS = {
    "basic": ["--max-num-seqs", "4"],
    "chunked": ["--max-num-seqs", "8", "--max-num-batched-tokens", "64"],
    "preempt": ["--max-num-seqs", "8", *SMALL_CACHE],
    "async": ["--max-num-seqs", "8", *SMALL_CACHE, "--async-scheduling"],
    "spec": ["--speculative-config", '{"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_max": 3}'],
    "parallel": ["--data-parallel-size", "2", "--data-parallel-address", "127.0.0.1", "--api-server-count", "2"],
}


def serve(scenario: str, model: str) -> list[Answer]:
    length, output = {"chunked": (200, 12), "preempt": (70, 60), "async": (70, 60)}.get(scenario, (40, 20))
    with serving(model, *SERVERS[scenario]) as server, ThreadPoolExecutor(16) as pool:
        first = server.complete("first", prompt(0, length), max_tokens=12)
        calls = [
            pool.submit(server.complete, f"plain-{i}", prompt(i, length + 3 * i), max_tokens=output + i)
            for i in range(6)
        ]
        stop = first["choices"][0]["text"].split()[-1]
        specials: dict[str, dict[str, Any]] = {
            "traced": {"max_tokens": output, "logprobs": 2},
            "one-token": {"max_tokens": 1},
            "choices": {"max_tokens": 8, "n": 3, "temperature": 1},
            "stop-string": {"max_tokens": 200, "stop": stop},
            "hang-up": {"max_tokens": 250, "stream": True, "hang_up": True},
        }
        if scenario == "spec":
            del specials["choices"]  # Without an accelerator, only greedy sampling can check drafts.
        calls += [pool.submit(server.complete, name, prompt(0, length), **more) for name, more in specials.items()]
        answers = [first, *(call.result() for call in calls)]
        time.sleep(1)  # For the engine to notice the hang-up.
    if refused := [answer for answer in answers if answer["status"] != 200]:
        raise RuntimeError(refused)
    return [told(a) for a in answers if [choice["finish_reason"] for choice in a.get("choices", ())] == ["length"]]


def many_users(model: str) -> list[Answer]:
    with serving(model) as server:
        return [told(answer) for answer in crowd(server)]


def generate(model: str) -> list[Answer]:
    import vllm

    options = {"load_format": "dummy", "enforce_eager": True, "dtype": "float32", "max_model_len": 512}
    llm = vllm.LLM(model, served_model_name="test-model", **options)
    prompts = [{"prompt_token_ids": prompt(i, 30 + 40 * i)} for i in range(4)]
    results = llm.generate(prompts, [vllm.SamplingParams(max_tokens=5 + 4 * i, ignore_eos=True) for i in range(4)])
    return [
        {"id": r.request_id, "input": len(r.prompt_token_ids), "output": len(r.outputs[0].token_ids)} for r in results
    ]


if __name__ == "__main__":
    scenario, model, out = sys.argv[1:]
    loads = {"offline": generate, "crowd": many_users, **recent.LOADS}
    Path(out).write_text(json.dumps(serve(scenario, model) if scenario in SERVERS else loads[scenario](model)))

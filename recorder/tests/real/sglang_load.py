"""sglang_load.py SCENARIO MODEL OUT: runs a real SGLang under a load, and writes what its clients saw to OUT.

MODEL needs 1,024 positions and 200 tokens. Its weights are not read.
"""

from __future__ import annotations

import contextlib
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .server import Answer, Server, crowd, prompt, running, told

ENGINE = {
    "served_model_name": "test-model",
    "device": "cpu",
    "load_format": "dummy",
    "dtype": "float32",
    "attention_backend": "torch_native",
    "grammar_backend": "none",
    "context_length": 1024,
    "max_total_tokens": 8192,
    "mem_fraction_static": 0.8,
}
# So little room is set aside for output that running requests must be retracted.
SMALL_CACHE = ["--max-total-tokens", "600", "--schedule-conservativeness", "0.1"]
SERVERS = {
    "basic": ["--max-running-requests", "4"],
    "chunked": ["--chunked-prefill-size", "64"],
    "mixed": ["--chunked-prefill-size", "64", "--enable-mixed-chunk"],
    "no-overlap": [*SMALL_CACHE, "--disable-overlap-schedule"],
    "preempt": SMALL_CACHE,
    "tensor-parallel": ["--tp-size", "2"],
    "parallel": ["--dp-size", "2"],
    "spec": [*SMALL_CACHE, "--speculative-algorithm", "NGRAM", "--speculative-num-draft-tokens", "4"],
}


class SGLang(Server):
    def complete(self, name: str, tokens: Any, **options: Any) -> Answer:
        return super().complete(name, tokens, **{"model": "test-model", "rid": name, **options})


def serving(model: str, *options: str, **environment: str) -> contextlib.AbstractContextManager[SGLang]:
    command = ["sglang", "serve", "--model-path", model, "--disable-cuda-graph", "--sleep-on-idle"]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in ENGINE.items()]
    # After a call with several choices, SGLang 0.5.18 would wait for ever for requests that do not exist.
    return running(SGLang([*command, *options], {"SGL_FORCE_SHUTDOWN": "1", **environment}))


def complete_ones(answers: list[Answer]) -> list[Answer]:
    reasons = [[choice["finish_reason"] for choice in answer.get("choices", ())] for answer in answers]
    return [told(answer, answer["id"]) for answer, reason in zip(answers, reasons) if reason in (["length"], ["stop"])]


def serve(scenario: str, model: str) -> list[Answer]:
    length, output = (200, 12) if scenario in ("chunked", "mixed") else (70, 50)
    with serving(model, *SERVERS[scenario]) as server, ThreadPoolExecutor(16) as pool:
        first = server.complete("first", prompt(0, length), max_tokens=12)
        calls = [
            pool.submit(server.complete, f"plain-{i}", prompt(i, length + 3 * i), max_tokens=output + i)
            for i in range(6)
        ]
        specials: dict[str, dict[str, Any]] = {
            "traced": {"max_tokens": output},
            "one-token": {"max_tokens": 1},
            "stop-string": {"max_tokens": 200, "stop": first["choices"][0]["text"].split()[-1]},
            "hang-up": {"max_tokens": 60, "stream": True, "hang_up": True},
        }
        calls += [pool.submit(server.complete, name, prompt(0, length), **more) for name, more in specials.items()]
        answers = [first, *(call.result() for call in calls)]
        time.sleep(1)  # For the engine to be done with the hang-up.
    if refused := [answer for answer in answers if answer["status"] != 200]:
        raise RuntimeError(refused)
    return complete_ones(answers)


def odd_calls(model: str) -> list[Answer]:
    """Calls that make several requests, or none that is answered."""
    limits = "--max-running-requests", "2", "--max-queued-requests", "4", "--max-total-tokens", "700"
    with serving(model, *limits, "--chunked-prefill-size", "32") as server, ThreadPoolExecutor(16) as pool:

        def start(name: str, tokens: int = 20) -> Any:
            call = pool.submit(server.complete, name, prompt(len(name), tokens), max_tokens=40)
            time.sleep(0.03)
            return call

        answers = [server.complete("traced", prompt(0, 20), max_tokens=3, logprobs=2)]
        answers += [server.complete(name, prompt(1, 20), max_tokens=2) for name in ('odd "é', "in-the-cache")]
        statuses = [
            server.complete("no-output", prompt(1, 20), max_tokens=0)["status"],
            server.complete("prompts", [prompt(2, 20), prompt(3, 30)], max_tokens=4)["status"],
            server.complete("choices", prompt(4, 40), max_tokens=4, n=3)["status"],
            server.complete("both", ["w10 w11", "w12 w13"], max_tokens=4, n=2, stream=True)["status"],
            server.complete("beyond-the-cache", prompt(5, 800), max_tokens=4)["status"],
            server.complete("beyond-the-context", prompt(5, 2000), max_tokens=4)["status"],
        ]
        calls = [start("in-a-chunk", 600)]
        server.post("/abort_request", rid="in-a-chunk")
        calls += [start(name) for name in ("running", "paused", "queued", "a-1", "b-2", "c-3", "refused")]
        for name in "queued", "running":
            server.post("/abort_request", rid=name)
        time.sleep(0.1)
        server.post("/pause_generation", mode="retract")
        server.post("/continue_generation")
        answers += [call.result() for call in calls]
    if statuses[1:] != [200, 200, 200, 400, 400]:
        raise RuntimeError(statuses)
    return complete_ones(answers)


def disaggregated(model: str) -> list[Answer]:
    """Like SGLang's router, it sends each call to both servers at once."""
    options = "--disaggregation-transfer-backend", "fake", "--skip-server-warmup", "--disaggregation-mode"
    with (
        tempfile.TemporaryDirectory() as rooms,
        serving(model, *options, "prefill", "--chunked-prefill-size=64", ROOMS_DIR=rooms, TRANSFER_MS="20") as prefill,
        serving(model, *options, "decode", "--max-running-requests=2", ROOMS_DIR=rooms, TRANSFER_MS="20") as decode,
        ThreadPoolExecutor(16) as pool,
    ):
        calls = []
        for i, output in enumerate([8, 1, 20, 21, 22, 23]):
            body = {"max_tokens": output, "bootstrap_room": 1_000_000 + i, "stream": i % 2 == 0}
            names = (f"prefill-{i}", f"decode-{i}") if i else ("traced", "traced")
            pool.submit(prefill.complete, names[0], prompt(i, 100), rid=f"prefill-{i}", **body)
            calls.append(pool.submit(decode.complete, names[1], prompt(i, 100), **body))
            time.sleep(0.02)
        answers = [call.result() for call in calls]
    return [told(answer, answer["id"]) for answer in answers]


def generate(model: str) -> list[Answer]:
    import sglang

    engine = sglang.Engine(model_path=model, disable_cuda_graph=True, **ENGINE)
    options = [{"max_new_tokens": 5 + 4 * i, "ignore_eos": True} for i in range(4)]
    results = engine.generate(input_ids=[prompt(i, 30 + 40 * i) for i in range(4)], sampling_params=options)
    engine.shutdown()
    facts = [result["meta_info"] for result in results]
    return [{"id": fact["id"], "input": fact["prompt_tokens"], "output": fact["completion_tokens"]} for fact in facts]


def many_users(model: str) -> list[Answer]:
    with serving(model) as server:
        return [told(answer, answer["id"]) for answer in crowd(server)]


if __name__ == "__main__":
    scenario, model, out = sys.argv[1:]
    loads = {"calls": odd_calls, "disaggregated": disaggregated, "offline": generate, "crowd": many_users}
    Path(out).write_text(json.dumps(serve(scenario, model) if scenario in SERVERS else loads[scenario](model)))

"""load.py SCENARIO MODEL OUT: runs a real vLLM under a load, and writes what its clients saw to OUT.

MODEL needs 512 positions and 200 tokens. Its weights are not read.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
SMALL_CACHE = ["--max-num-batched-tokens", "256", "--num-gpu-blocks-override", "36", "--block-size", "16"]
SERVERS = {
    "basic": ["--max-num-seqs", "4"],
    "chunked": ["--max-num-seqs", "8", "--max-num-batched-tokens", "64"],
    "preempt": ["--max-num-seqs", "8", *SMALL_CACHE],
    "async": ["--max-num-seqs", "8", *SMALL_CACHE, "--async-scheduling"],
    "spec": ["--speculative-config", '{"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_max": 3}'],
    "parallel": ["--data-parallel-size", "2", "--data-parallel-address", "127.0.0.1", "--api-server-count", "2"],
}


def prompt(seed: int, length: int) -> list[int]:
    return random.Random(seed).choices(range(10, 200), k=length)


@contextlib.contextmanager
def server(model: str, options: list[str]) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["vllm", "serve", model, "--served-model-name", "test-model", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--load-format", "dummy", "--enforce-eager", "--dtype", "float32", "--max-model-len", "512", *options]
    with subprocess.Popen(command) as process:
        try:
            while not healthy(port):
                if process.poll() is not None:
                    sys.exit("vLLM did not start")
                time.sleep(0.5)
            yield port
        finally:
            process.send_signal(signal.SIGINT)


def healthy(port: int) -> bool:
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def complete(port: int, name: str, tokens: list[int], **options: Any) -> dict[str, Any]:
    """With stream=True it hangs up after the first chunk."""
    headers = {"Content-Type": "application/json", "X-Request-Id": name}
    if name == "traced":
        headers["traceparent"] = TRACEPARENT
    body = {"prompt": tokens, "ignore_eos": True, "temperature": 0, **options}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/v1/completions", json.dumps(body), headers)
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(response.read())
        if options.get("stream"):
            response.readline()
            return {}
        answer: dict[str, Any] = json.load(response)
        return answer


def serve(scenario: str, model: str) -> list[dict[str, Any]]:
    length, output = {"chunked": (200, 12), "preempt": (70, 60), "async": (70, 60)}.get(scenario, (40, 20))
    with server(model, SERVERS[scenario]) as port, ThreadPoolExecutor(16) as pool:
        first = complete(port, "first", prompt(0, length), max_tokens=12)
        calls = [
            pool.submit(complete, port, f"plain-{i}", prompt(i, length + 3 * i), max_tokens=output + i)
            for i in range(6)
        ]
        stop = first["choices"][0]["text"].split()[-1]
        specials: dict[str, dict[str, Any]] = {
            "traced": {"max_tokens": output, "logprobs": 2},
            "one-token": {"max_tokens": 1},
            "choices": {"max_tokens": 8, "n": 3, "temperature": 1},
            "stop-string": {"max_tokens": 200, "stop": stop},
            "hang-up": {"max_tokens": 250, "stream": True},
        }
        if scenario == "spec":
            del specials["choices"]  # Without an accelerator, only greedy sampling can check drafts.
        calls += [pool.submit(complete, port, name, prompt(0, length), **options) for name, options in specials.items()]
        answers = [first, *(call.result() for call in calls)]
        time.sleep(1)  # For the engine to notice the hang-up.
    return [
        {"id": f"{a['id']}-0", "input": a["usage"]["prompt_tokens"], "output": a["usage"]["completion_tokens"]}
        for a in answers
        if a and len(a["choices"]) == 1 and a["choices"][0]["finish_reason"] == "length"
    ]


def generate(model: str) -> list[dict[str, Any]]:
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
    Path(out).write_text(json.dumps(serve(scenario, model) if scenario in SERVERS else generate(model)))

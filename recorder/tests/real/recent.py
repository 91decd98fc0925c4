"""The loads that need a vLLM of 2026."""

from __future__ import annotations

import asyncio
import functools
import json
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .server import Answer, prompt, serving, told

CACHE = ["--max-model-len", "1024", "--block-size", "16", "--num-gpu-blocks-override", "1000"]
NGRAM = ["--speculative-config", '{"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_max": 3}']


def terminated(model: str) -> list[Answer]:
    """The server gets SIGTERM while three requests run."""
    with ThreadPoolExecutor(3) as pool, serving(model, *CACHE) as server:
        first = server.complete("traced", prompt(0, 20), max_tokens=4)
        for i in range(3):
            pool.submit(server.complete, f"long-{i}", prompt(i, 30), max_tokens=900, stream=True)
        # It joins their batch, so they are running when it is done.
        last = server.complete("last", prompt(9, 20), max_tokens=20)
    return [told(first), told(last)]


def endpoints(model: str) -> list[Answer]:
    """The other endpoints, and the calls that preempt or end requests outside a scheduling pass."""
    messages = [{"role": "user", "content": "w10 w11 w12"}]
    chat: dict[str, Any] = {"model": "test-model", "max_tokens": 6, "temperature": 0}
    with serving(model, *CACHE, VLLM_SERVER_DEV_MODE="1") as server, ThreadPoolExecutor(2) as pool:
        answers = [told(server.complete("traced", prompt(0, 20), max_tokens=4))]
        response = server.post("/v1/responses", input="w10 w11", max_output_tokens=16, temperature=0)
        answers.append(told(response, f"{response['id']}_0"))
        for name, path in ("chat", "/v1/chat/completions"), ("message", "/v1/messages"):
            answers.append(told(server.post(path, name, messages=messages, **chat), f"chatcmpl-{name}"))
        others = [
            server.post("/v1/chat/completions/batch", "batch", messages=[messages, messages], **chat),
            server.post("/inference/v1/generate", "tokens", token_ids=prompt(1, 9), sampling_params={"max_tokens": 4}),
            server.complete("beam", prompt(2, 9), max_tokens=3, n=2, use_beam_search=True),
        ]
        interruptions = {
            "reset": ["/reset_prefix_cache?reset_running_requests=true"],
            "kept": ["/pause?mode=keep", "/resume"],
            "dropped": ["/pause?mode=abort", "/resume"],
        }
        for name, paths in interruptions.items():
            calls = [pool.submit(server.complete, f"{name}-{i}", prompt(i, 40), max_tokens=40) for i in range(2)]
            server.complete(f"{name}-beside", prompt(3, 9), max_tokens=8)
            others += [server.post(path) for path in paths]
            ended = [call.result() for call in calls]
            answers += [told(answer) for answer in ended if name != "dropped"]
    if refused := [answer for answer in others if answer["status"] != 200]:
        raise RuntimeError(refused)
    return answers


def streamed_input(model: str) -> list[Answer]:
    """One request whose input comes in three chunks, each of which is answered before the next."""
    import vllm
    from vllm.engine.protocol import StreamingInput
    from vllm.sampling_params import RequestOutputKind
    from vllm.v1.engine.async_llm import AsyncLLM

    async def converse() -> int:
        options = {"load_format": "dummy", "enforce_eager": True, "dtype": "float32", "max_model_len": 512}
        engine = AsyncLLM.from_engine_args(vllm.AsyncEngineArgs(model, served_model_name="test-model", **options))
        sampling = vllm.SamplingParams(max_tokens=5, ignore_eos=True, output_kind=RequestOutputKind.DELTA)
        answered, output = asyncio.Semaphore(0), 0

        async def chunks() -> AsyncIterator[Any]:
            for i in range(3):
                yield StreamingInput({"prompt_token_ids": prompt(i, 20)})
                await answered.acquire()
                await asyncio.sleep(0.2)

        async for result in engine.generate(chunks(), sampling, "session"):
            output += sum(len(choice.token_ids) for choice in result.outputs)
            if any(choice.finish_reason for choice in result.outputs):
                answered.release()
        await asyncio.sleep(0.5)
        engine.shutdown()
        return output

    return [{"id": "session", "input": 60, "output": asyncio.run(converse())}]


def disaggregated(model: str, speculative: bool) -> list[Answer]:
    """A prefill and a decode server, called as vLLM's proxies do. The connector is that of pull.py."""
    connector = {"kv_connector": "PretendedPull", "kv_connector_module_path": "tests.real.pull", "kv_role": "kv_both"}
    options = [*CACHE, "--kv-transfer-config", json.dumps(connector)]

    def call(name: str, tokens: list[int], output: int, **pull: Any) -> Answer:
        prefilled = prefill.complete(name, tokens, max_tokens=1, kv_transfer_params={"do_remote_decode": True})
        return decode.complete(
            name, tokens, max_tokens=output, kv_transfer_params=prefilled["kv_transfer_params"] | pull
        )

    with (
        serving(model, *options) as prefill,
        serving(model, *options, *(NGRAM if speculative else [])) as decode,
        ThreadPoolExecutor(8) as pool,
    ):
        answers = [call("traced", prompt(0, 40), 8)]
        calls = [pool.submit(call, f"plain-{i}", prompt(i + 1, 10) * 6, 40, pull_ms=60 + 60 * i) for i in range(6)]
        answers += [future.result() for future in calls]
        answers.append(call("local-hit", prompt(0, 40) + prompt(9, 30), 8))
        if not speculative:
            call("failed", prompt(20, 40), 8, fail=True)
            call("refused", prompt(21, 40), 100_000)  # The front end then sends the engine a clean-up message.
    return [told(answer) for answer in answers]


def stalled(model: str) -> list[Answer]:
    """Three requests decode while three long prompts come."""
    with serving(model, *CACHE, "--max-num-seqs", "8") as server, ThreadPoolExecutor(3) as pool:
        answers = [server.complete("traced", prompt(0, 600), max_tokens=4)]
        calls = [pool.submit(server.complete, f"steady-{i}", prompt(i, 20), max_tokens=120) for i in range(1, 4)]
        for i in range(3):
            server.complete(f"between-{i}", prompt(i + 4, 8), max_tokens=20)
            answers.append(server.complete(f"long-prompt-{i}", prompt(i + 10, 800), max_tokens=2))
        answers += [call.result() for call in calls]
        time.sleep(0.3)
    return [told(answer) for answer in answers]


LOADS: dict[str, Callable[[str], list[Answer]]] = {
    "terminated": terminated,
    "endpoints": endpoints,
    "streamed-input": streamed_input,
    "disaggregated": functools.partial(disaggregated, speculative=False),
    "disaggregated-spec": functools.partial(disaggregated, speculative=True),
    "stalled": stalled,
}

"""Starts a real engine on loopback, and calls it as a client would."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
# Every call carries it, and no file may.
CREDENTIAL = "Bearer sk-not-to-be-written"

Answer = dict[str, Any]


def prompt(seed: int, length: int) -> list[int]:
    return random.Random(seed).choices(range(10, 200), k=length)


class Server:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen([*command, *address], env=os.environ | environment)

    def await_health(self) -> None:
        while self.process.poll() is None:
            with contextlib.suppress(OSError), self._connect() as connection:
                connection.request("GET", "/health")
                if connection.getresponse().status == 200:
                    return
            time.sleep(0.5)
        sys.exit("the engine did not start")

    def _connect(self) -> contextlib.closing[http.client.HTTPConnection]:
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port))

    def post(self, path: str, name: str = "", hang_up: bool = False, **body: Any) -> Answer:
        """Returns the answer, or a stream's last chunk, with the status and the times at which the client saw it."""
        headers = {"Content-Type": "application/json", "Authorization": CREDENTIAL, "X-Tenant": "acme"}
        if name:
            headers["X-Request-Id"] = name
        if name == "traced":
            headers["traceparent"] = TRACEPARENT
        with self._connect() as connection:
            connection.connect()
            seen: Answer = {"sent": time.time_ns()}
            connection.request("POST", path, json.dumps(body).encode(), headers)
            response = connection.getresponse()
            if not body.get("stream"):
                seen.update(json.loads(response.read() or "{}"))
            for line in response:
                if line.startswith(b"data: {"):
                    seen.setdefault("first", time.time_ns())
                    if hang_up:
                        break
                    seen.update(json.loads(line.removeprefix(b"data: ")))
            return {**seen, "status": response.status, "done": time.time_ns()}

    def complete(self, name: str, tokens: list[int], **options: Any) -> Answer:
        if options.get("stream"):
            options["stream_options"] = {"include_usage": True}
        return self.post("/v1/completions", name, prompt=tokens, **{"ignore_eos": True, "temperature": 0, **options})


AnyServer = TypeVar("AnyServer", bound=Server)


def serving(model: str, *options: str, **environment: str) -> contextlib.AbstractContextManager[Server]:
    """Starts vLLM."""
    command = ["vllm", "serve", model, "--served-model-name", "test-model", "--load-format", "dummy"]
    command += ["--enforce-eager", "--dtype", "float32", "--max-model-len", "512"]
    return running(Server([*command, *options], environment))


@contextlib.contextmanager
def running(server: AnyServer) -> Iterator[AnyServer]:
    with server.process:
        try:
            server.await_health()
            yield server
        finally:
            server.process.send_signal(signal.SIGTERM)


def crowd(server: Server) -> list[Answer]:
    """24 users, each of whom streams one answer after another."""

    def user(number: int) -> list[Answer]:
        return [
            server.complete(f"user-{number}-{i}", prompt(4 * number + i, 64), max_tokens=12 + number % 5, stream=True)
            for i in range(4)
        ]

    with ThreadPoolExecutor(24) as pool:
        server.complete("traced", prompt(1000, 64), max_tokens=4)
        return [answer for answers in pool.map(user, range(24)) for answer in answers]


def told(answer: Answer, request_id: str = "") -> Answer:
    """Returns what a client was told of a request that ran to its end, as the Go test reads it."""
    usage = answer["usage"]
    return {
        "id": request_id or f"{answer['id']}-0",
        "input": usage.get("prompt_tokens") or usage["input_tokens"],
        "output": usage.get("completion_tokens") or usage["output_tokens"],
        **{key: answer[key] for key in ("sent", "first", "done") if key in answer},
    }

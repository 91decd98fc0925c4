"""What is recorded of vLLM's front end, alone and behind an HTTP server."""

from __future__ import annotations

import asyncio
import dataclasses
import socket
import sys
import time
import unittest
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any

from servingtrace_recorder import asgi
from servingtrace_recorder.vllm.frontend import FrontEndHooks

from . import fake
from .case import TRACEPARENT, RecorderCase
from .fake import Request, output


class FrontEndCase(RecorderCase):
    def setUp(self) -> None:
        super().setUp()
        self.front = fake.OutputProcessor()
        FrontEndHooks(self.front, self.writer)


class FrontEndTest(FrontEndCase):
    def test_choices_arrive_once_under_the_callers_id(self) -> None:
        parent = SimpleNamespace(request_id="call", n=2)
        for index in range(2):
            self.front.add_request(Request(f"{index}_call", traceparent=TRACEPARENT), "", parent, index)
        suffixed: Any = Request("other-0123abcd")
        suffixed.external_req_id = "other"
        self.front.add_request(suffixed, "")
        self.front.add_request(suffixed, "more input")
        self.assertEqual(self.column("arrived", "id"), ["call", "other"])
        self.assertEqual(self.column("arrived", "n"), [2, 1])
        self.assertEqual(self.column("arrived", "traceparent"), [TRACEPARENT, None])

    def test_stop_strings_and_aborts_are_told_apart(self) -> None:
        for name in "abc":
            self.front.add_request(Request(name), "")
        self.front.process_outputs([output(name, finished=True) for name in "ab"], ("b",))
        self.front.abort_requests(["a", "c"])
        self.assertEqual(self.column("responded", "id"), ["a", "b", "c"])
        self.assertEqual(self.column("responded", "reason"), ["stop", "stop_string", "abort"])

    def test_the_end_of_streamed_input_is_a_response(self) -> None:
        request: Any = Request("a")
        self.front.add_request(request, "")
        self.front.process_outputs([output("a", 5)])
        request.resumable = False
        self.front.add_request(request, "")
        self.assertEqual(self.column("responded", "output"), [5])

    def test_no_prompt_and_no_token_is_written(self) -> None:
        self.front.add_request(request := Request("a"), "a secret")
        self.engine.serve(request)
        self.front.process_outputs([output("a", 3, finished=True)])
        self.assertEqual(self.column("responded", "output"), [3])
        self.assertNotRegex(str(fake.parts(self.folder)), rf"secret|\b{fake.SECRET_TOKEN}\b")


Send = Callable[..., Awaitable[None]]


class HTTPTest(FrontEndCase):
    def call(self, handler: Callable[[Send], Awaitable[None]], receive: Any = None, **headers: str) -> list[int]:
        """Serves a call whose first header names the tenant. Returns when each piece of the response was sent."""
        sent: list[int] = []

        async def transmit(message: Any) -> None:
            sent.append(time.time_ns())

        async def app(scope: Any, receive: Any, send: Any) -> None:
            await handler(lambda more=True: send({"type": "http.response.body", "body": b"x", "more_body": more}))

        settings = dataclasses.replace(self.writer.settings, tenant_header=next(iter(headers), ""), salt="salt")
        scope = {"type": "http", "headers": [(name.encode(), value.encode()) for name, value in headers.items()]}

        async def serve() -> None:
            await asgi.watched(app, settings)(scope, receive, transmit)

        asyncio.run(serve())
        return sent

    async def answer_whole(self, send: Send) -> None:
        self.front.add_request(Request("a"), "")
        self.front.process_outputs([output("a", finished=True)])
        await send(more=False)

    def test_a_stream_gives_the_times_of_its_first_token_and_last_byte(self) -> None:
        async def stream(send: Send) -> None:
            self.front.add_request(Request("a"), "")
            await send()  # Some endpoints begin before there is a token.
            self.front.process_outputs([output("a")])
            await send()
            self.front.process_outputs([output("a", finished=True)])
            await send()
            await send(more=False)

        sent = self.call(stream, tenant="acme", traceparent=TRACEPARENT)
        self.assertLess(self.column("arrived", "http"), self.column("arrived", "t"))
        self.assertEqual(
            self.column("arrived", "tenant") + self.column("arrived", "traceparent"), ["acme", TRACEPARENT]
        )
        self.assertTrue(sent[1] <= self.column("responded", "first")[0] <= sent[2])
        self.assertGreaterEqual(self.column("responded", "t"), sent[3:])

    def test_a_whole_answer_keeps_the_time_at_which_the_front_end_had_its_first_token(self) -> None:
        sent = self.call(self.answer_whole)
        self.assertTrue(self.column("responded", "first") <= sent <= self.column("responded", "t"))

    def test_a_later_request_of_one_call_did_not_arrive_with_it(self) -> None:
        async def two_turns(send: Send) -> None:
            self.front.add_request(Request("first"), "")
            self.front.process_outputs([output("first", finished=True)])
            await self.answer_whole(send)

        self.call(two_turns)
        self.assertEqual([came is not None for came in self.column("arrived", "http")], [True, False])
        self.assertEqual(self.column("responded", "id"), ["first", "a"])

    def test_a_handler_that_fails_still_ends_its_request(self) -> None:
        async def fail(_: Send) -> None:
            self.front.add_request(Request("a"), "")
            self.front.process_outputs([output("a", finished=True)])
            raise LookupError

        self.assertRaises(LookupError, self.call, fail)
        self.assertEqual(self.column("responded", "id"), ["a"])

    def test_a_blocked_loop_shows_as_lag(self) -> None:
        async def block(send: Send) -> None:
            self.front.add_request(Request("a"), "")
            time.sleep(asgi.TICK + 0.03)
            await asyncio.sleep(1e-6)
            self.front.abort_requests(["a"])

        self.call(block)
        self.assertGreater(self.column("responded", "lag")[0], 0.01e9)

    @unittest.skipUnless(sys.platform == "linux", "only Linux says when data came")
    def test_a_call_came_when_the_kernel_had_it(self) -> None:
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            socket.create_connection(listener.getsockname()) as client,
        ):
            before = time.time_ns()
            client.sendall(b"POST")
            time.sleep(0.06)
            with listener.accept()[0] as connection:
                cycle = SimpleNamespace(transport=SimpleNamespace(get_extra_info=lambda _: connection))
                self.call(self.answer_whole, SimpleNamespace(__self__=cycle))
        self.assertTrue(before - 0.01e9 <= self.column("arrived", "http")[0] <= self.column("arrived", "t")[0] - 0.03e9)

    def test_a_credential_is_never_written(self) -> None:
        credentials = [
            ("authorization", "hunter2"),
            ("x-api-key", "hunter2"),
            ("cookie", "hunter2"),
            ("x-tenant", "Bearer hunter2"),
            ("x-tenant", "sk-hunter2"),
            ("x-tenant", "eyJhunter2.e30.x"),
            ("x-tenant", "hunter2" * 4),
        ]
        for name, value in credentials:
            self.call(self.answer_whole, **{name: value})
        self.call(self.answer_whole, tenant="0af76519-16cd-43dd-8448-eb211c80319c", authorization="hunter2")
        tenants = self.column("arrived", "tenant")
        self.assertNotIn("hunter2", str(fake.parts(self.folder)))
        self.assertEqual((len(set(tenants)), tenants[-1]), (6, "0af76519-16cd-43dd-8448-eb211c80319c"))

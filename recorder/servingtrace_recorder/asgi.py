"""Watches the HTTP server: when a call came, when its bytes left, and how late the event loop runs."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import socket
import struct
import sys
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from . import headers, hooks
from .settings import Settings

TICK = 0.02
# Where Linux's tcp_info has the milliseconds since data last came.
_LAST_DATA_RECEIVED = struct.Struct("52xI")
_CLOCK_MONOTONIC_COARSE = 6


class LoopLag:
    """Measures how late a timer fires, for as long as requests are open."""

    def __init__(self) -> None:
        self._users = self._ticks = self._lateness = 0
        self._timer: asyncio.TimerHandle | None = None

    def begin(self) -> tuple[int, int]:
        """Returns what end needs."""
        self._users += 1
        if self._timer is None:
            self._wait()
        return self._ticks, self._lateness

    def end(self, began: tuple[int, int]) -> int | None:
        """Returns the mean lateness since then in nanoseconds, or None if the timer has not fired."""
        self._users -= 1
        ticks, lateness = self._ticks - began[0], self._lateness - began[1]
        return lateness // ticks if ticks else None

    def _wait(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick, time.monotonic() + TICK)

    def _tick(self, due: float) -> None:
        self._ticks += 1
        self._lateness += max(int((time.monotonic() - due) * 1e9), 0)
        self._timer = None
        if self._users:
            self._wait()


class Exchange:
    """One call to the server. Code that serves it finds it in `current`."""

    def __init__(self, lag: LoopLag) -> None:
        self.lag = lag
        # When it came. It is None once the engine has answered any of it, since later requests did not wait so long.
        self.came: int | None = None
        self.traceparent: str | None = None
        self.tenant: str | None = None
        # Whether no more bytes of a response will leave.
        self.over = False
        # How many of its requests the engine has not finished.
        self.open = 0
        # Each is called once, with the time. The first kind is dropped if the next bytes are also the last.
        self.on_streamed_bytes: list[Callable[[int], None]] = []
        self.on_end: Callable[[int], None] | None = None

    def read(self, scope: Any, receive: Any, settings: Settings) -> None:
        if scope["type"] == "http":
            waited = _time_in_socket(receive)
            self.came = time.time_ns() - waited  # In this order, a pause between the two cannot make it too early.
        else:
            self.over = True  # A WebSocket outlasts its requests.
        tenant_header = settings.tenant_header.encode()
        for name, value in scope["headers"]:
            if name == b"traceparent":
                self.traceparent = headers.traceparent(value.decode("latin-1"))
            if name == tenant_header:
                self.tenant = headers.tenant(value, settings)

    def note_sent(self, message: Any) -> None:
        if message["type"] != "http.response.body":
            return
        if not message.get("more_body"):
            self.end()
        elif message.get("body"):
            waiting, self.on_streamed_bytes = self.on_streamed_bytes, []
            for notify in waiting:
                notify(time.time_ns())

    def end(self) -> None:
        self.over = True
        self.on_streamed_bytes.clear()
        self.release()

    def release(self) -> None:
        """Calls on_end now."""
        notify, self.on_end = self.on_end, None
        if notify is not None:
            notify(time.time_ns())


current: ContextVar[Exchange | None] = ContextVar("servingtrace_exchange", default=None)


def _time_in_socket(receive: Any) -> int:
    """Returns the least nanoseconds for which the kernel held the call before a busy server got to it."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError, struct.error):  # Another server, or no TCP.
            connection = receive.__self__.transport.get_extra_info("socket")
            info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _LAST_DATA_RECEIVED.size)
            (milliseconds,) = _LAST_DATA_RECEIVED.unpack(info)
            # The kernel counts whole ticks of its clock.
            return max(int(milliseconds * 1e6 - time.clock_getres(_CLOCK_MONOTONIC_COARSE) * 1e9), 0)
    return 0


App = Callable[[Any, Any, Any], Awaitable[None]]


def watched(app: App, settings: Settings) -> App:
    """Returns an ASGI application that does what app does."""
    lag, watcher = LoopLag(), hooks.Watcher(app)
    read, note_sent, end = watcher.guard(Exchange.read), watcher.guard(Exchange.note_sent), watcher.guard(Exchange.end)

    async def serve(scope: Any, receive: Any, send: Any) -> None:
        if scope.get("type") not in ("http", "websocket"):
            return await app(scope, receive, send)
        exchange = Exchange(lag)
        read(exchange, scope, receive, settings)

        async def watched_send(message: Any) -> None:
            await send(message)
            if exchange.on_streamed_bytes or exchange.on_end:
                note_sent(exchange, message)

        token = current.set(exchange)
        try:
            return await app(scope, receive, watched_send)
        finally:
            end(exchange)
            with contextlib.suppress(ValueError):  # An abandoned call is closed in another context.
                current.reset(token)

    return serve


def install(uvicorn_config: Any, settings: Settings) -> None:
    """Goes around all of the application's own middleware, whose time a client also waits."""
    original = uvicorn_config.load

    @functools.wraps(original)
    def load(config: Any) -> None:
        original(config)
        with hooks.harmless("watch the HTTP server"):
            config.loaded_app = watched(config.loaded_app, settings)

    uvicorn_config.load = load

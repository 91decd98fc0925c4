"""A front end's lines: what it took from its callers, and when it had answered."""

from __future__ import annotations

from dataclasses import dataclass
from time import time_ns

from . import asgi
from .stream import Stream


@dataclass
class _Request:
    # None outside an HTTP server.
    exchange: asgi.Exchange | None
    lag_began: tuple[int, int] = (0, 0)
    # When the front end had its first output or, if that was streamed, when it left.
    first_output: int | None = None

    def note_first_output(self, now: int) -> None:
        self.first_output = now


class FrontEndLines:
    """An engine's hooks tell it what the front end does, on the thread that serves the calls."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._open: dict[str, _Request] = {}
        # The requests that have had no output yet.
        self.awaiting_output: set[str] = set()

    def arrived(self, name: str, arrival: int, choices: int, traceparent: str | None, call: str | None = None) -> None:
        """The front end took a call, which by the engine's own word arrived at a time.

        Where it arrives once for each of several requests, or on two servers, `call` is what those have in common.
        """
        exchange, came, tenant = asgi.current.get(), None, None
        if exchange is not None:
            exchange.release()  # The call goes on with another request, so the one before is done.
            came, tenant, traceparent = exchange.came, exchange.tenant, exchange.traceparent or traceparent
        fields = {"id": name, "start": arrival, "http": came, "n": choices, "call": call}
        self._stream.write(time_ns(), "arrived", **fields, traceparent=traceparent, tenant=tenant)

    def opened(self, request_id: str, gets_each_output: bool = True) -> None:
        """The front end made a request of the call that it is serving: one for each choice."""
        exchange = asgi.current.get()
        request = self._open[request_id] = _Request(exchange)
        if gets_each_output:
            self.awaiting_output.add(request_id)
        if exchange is not None:
            exchange.open += 1
            request.lag_began = exchange.lag.begin()

    def got_first_output(self, now: int, request_id: str) -> None:
        self.awaiting_output.remove(request_id)
        request = self._open[request_id]
        request.first_output = now
        if request.exchange is not None and not request.exchange.over:
            request.exchange.came = None
            request.exchange.on_streamed_bytes.append(request.note_first_output)

    def responded(self, now: int, request_id: str, reason: str, output: int | None = None) -> None:
        """The line for a call's last request waits until the response has left."""
        self.awaiting_output.discard(request_id)
        request = self._open.pop(request_id, None) or _Request(None)
        exchange = request.exchange

        def write(end: int) -> None:
            lag = exchange.lag.end(request.lag_began) if exchange else None
            fields = {"id": request_id, "reason": reason, "output": output}
            self._stream.write(end, "responded", **fields, first=request.first_output, lag=lag)

        if exchange is not None:
            exchange.open -= 1
            if output:
                exchange.came = None
        if exchange is None or exchange.open > 0 or exchange.over or reason == "abort":
            write(now)
        else:
            exchange.release()
            exchange.on_end = write

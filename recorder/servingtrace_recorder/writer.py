"""The thread that writes, so that the engine never waits for a disk."""

from __future__ import annotations

import json
import multiprocessing.util
import os
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from . import folder
from .settings import MIB, Settings, log

# Well within the receiver's lateness of one second.
INTERVAL = 0.1
MAX_PENDING = 16 * MIB
EXIT_WAIT = 1.0
WARNING_INTERVAL = 600

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


@dataclass(eq=False)
class Part:
    """One file. It never has a hole: after a lost line it takes no more."""

    path: str
    header: dict[str, Any]
    previous: Part | None = None
    created: bool = False
    failed: bool = False


class Writer:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.pid = os.getpid()
        self._pending: deque[tuple[Part, str] | threading.Event] = deque()
        # Two counters, so that the writing thread shares neither a lock nor an update with the engine's.
        self._accepted = self._taken = 0
        self._started = threading.Lock()
        self._wake = threading.Event()
        self._next_warning = 0.0

    def full(self) -> bool:
        """Whether the disk is so far behind that lines must be dropped."""
        return self._accepted - self._taken > MAX_PENDING

    def put(self, part: Part, line: str) -> None:
        self._accepted += len(line)
        self._pending.append((part, line))
        if self._started.acquire(blocking=False):
            # A daemon, so that a hung disk cannot hold up the exit.
            threading.Thread(target=self._run, name="servingtrace-recorder", daemon=True).start()
            # Unlike atexit, this also runs in vLLM's child processes.
            multiprocessing.util.Finalize(None, self.flush, exitpriority=0)
            log.info("The servingtrace recorder writes to %s", self.settings.folder)

    def flush(self, timeout: float = EXIT_WAIT) -> None:
        if not self._started.locked():
            return
        done = threading.Event()
        self._pending.append(done)
        self._wake.set()
        done.wait(timeout)

    def _run(self) -> None:
        while True:
            self._wake.wait(INTERVAL)
            self._wake.clear()
            self._drain()

    def _drain(self) -> None:
        parts: dict[Part, list[str]] = {}
        waiters = []
        for _ in range(len(self._pending)):
            item = self._pending.popleft()
            if isinstance(item, tuple):
                parts.setdefault(item[0], []).append(item[1])
            else:
                waiters.append(item)
        for part, lines in parts.items():
            data = "".join(lines).encode()
            if not part.failed:
                self._write(part, data)
            self._taken += len(data)
        for waiter in waiters:
            waiter.set()

    def _write(self, part: Part, data: bytes) -> None:
        try:
            if part.created:
                folder.append(self.settings, part.path, data)
            else:
                # Only now is it known whether all of the part before was written.
                previous, part.previous = part.previous, None
                if previous is not None and previous.failed:
                    part.header["lost"] = True
                folder.create(self.settings, part.path, f"{encode(part.header)}\n".encode() + data)
                part.created = True
                if part.header.get("lost"):
                    self._warn("The servingtrace recorder lost lines before %s", part.path)
        except Exception as error:
            part.failed = True
            self._warn("The servingtrace recorder drops lines until it can write %s: %s", part.path, error)

    def _warn(self, message: str, *args: object) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + WARNING_INTERVAL
            log.warning(message, *args)

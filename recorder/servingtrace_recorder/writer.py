"""The recorder's two threads. One makes lines of what the hooks noted, and the other writes them.

So the engine's thread only takes notes, and a disk that hangs holds up nothing but the lines.
"""

from __future__ import annotations

import json
import multiprocessing.util
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from . import folder, hooks
from .settings import MIB, Settings, log

# Well within the receiver's lateness of one second.
INTERVAL = 0.1
MAX_PENDING = 16 * MIB
EXIT_WAIT = 1.0
# How long a process that is to be killed gets to write its last lines.
KILL_DELAY = 3 * INTERVAL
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
        self._notes: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        # Two counters, so that the two threads share neither a lock nor an update.
        self._accepted = self._taken = 0
        self._started = threading.Lock()
        self._format_now, self._write_now = threading.Event(), threading.Event()
        self._next_warning = 0.0

    def defer(self, function: Callable[..., None], *args: Any) -> None:
        """Has the formatting thread make a call, after those before it. The function must not raise."""
        self._notes.append((function, args))
        if not self._started.locked():
            self.start()

    def start(self) -> None:
        """Starts the threads now, so that the first note does not wait for that."""
        if not self._started.acquire(blocking=False):
            return
        # Daemons, so that a hung disk cannot hold up the exit.
        threading.Thread(target=self._keep_formatting, name="servingtrace-format", daemon=True).start()
        threading.Thread(target=self._keep_writing, name="servingtrace-write", daemon=True).start()
        # Unlike atexit, this also runs in the engine's child processes.
        multiprocessing.util.Finalize(None, self.flush, exitpriority=0)
        log.info("The servingtrace recorder writes to %s", self.settings.folder)

    def full(self) -> bool:
        """Whether the disk is so far behind that lines must be dropped."""
        return self._accepted - self._taken > MAX_PENDING

    def put(self, part: Part, line: str) -> None:
        """Only for the formatting thread."""
        self._accepted += len(line)
        self._pending.append((part, line))

    def flush(self, timeout: float = EXIT_WAIT) -> None:
        if not self._started.locked():
            return
        done = threading.Event()
        self.defer(self._pending.append, done)
        self._format_now.set()
        done.wait(timeout)

    def _keep_formatting(self) -> None:
        while True:
            self._format_now.wait(INTERVAL)
            self._format_now.clear()
            for _ in range(len(self._notes)):
                function, args = self._notes.popleft()
                function(*args)
            if self._pending:
                self._write_now.set()

    def _keep_writing(self) -> None:
        while True:
            self._write_now.wait()
            self._write_now.clear()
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


def delay_kill(module: ModuleType) -> None:
    """Has a module's kill_process_tree first wait until the processes have written their lines."""
    waited_until = 0.0

    def wait(*_: object, **__: object) -> None:
        nonlocal waited_until
        if time.monotonic() > waited_until + KILL_DELAY:  # Once for all processes, which were signalled together.
            time.sleep(KILL_DELAY)
        waited_until = time.monotonic()

    hooks.Watcher(module).watch(kill_process_tree=(wait, None))

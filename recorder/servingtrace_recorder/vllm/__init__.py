"""The vLLM plugin. It wraps methods that are no public interface, so it imports nothing of vLLM."""

from __future__ import annotations

import functools
import logging
import time
from types import ModuleType

from .. import asgi, hooks, settings
from ..writer import INTERVAL, Writer
from . import frontend, scheduler, worker

# How long a process that was told to end gets to write its last lines.
KILL_DELAY = 3 * INTERVAL


@functools.cache
def register() -> None:
    """vLLM calls this in each of its processes, and may do so more than once."""
    with hooks.harmless("start"):
        settings.log.parent = logging.getLogger("vllm")  # So that vLLM's handler and level apply.
        chosen = settings.from_environment()
        if chosen is None:
            return
        writer = Writer(chosen)
        hooks.after_import("vllm.v1.core.sched.scheduler", lambda module: scheduler.install(module.Scheduler, writer))
        hooks.after_import(
            "vllm.v1.engine.output_processor", lambda module: frontend.install(module.OutputProcessor, writer)
        )
        hooks.after_import("vllm.v1.worker.worker_base", lambda module: worker.install(module.WorkerBase, chosen))
        hooks.after_import("vllm.v1.utils", _delay_kill)
        hooks.after_import("uvicorn.config", lambda module: asgi.install(module.Config, chosen))


def _delay_kill(utils: ModuleType) -> None:
    """On SIGTERM the API server signals its engines and by default kills them at once, with their unwritten lines."""
    waited_until = 0.0

    def wait(*_: object, **__: object) -> None:
        nonlocal waited_until
        if time.monotonic() > waited_until + KILL_DELAY:  # Once for all processes, which were signalled together.
            time.sleep(KILL_DELAY)
        waited_until = time.monotonic()

    hooks.Watcher(utils).watch(kill_process_tree=(wait, None))

"""The vLLM plugin. It wraps methods that are no public interface, so it imports nothing of vLLM."""

from __future__ import annotations

import functools
import logging

from .. import asgi, hooks, settings
from ..writer import Writer, delay_kill
from . import frontend, scheduler, worker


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
        # On SIGTERM the API server signals its engines, and by default kills them at once.
        hooks.after_import("vllm.v1.utils", delay_kill)
        hooks.after_import("uvicorn.config", lambda module: asgi.install(module.Config, chosen))

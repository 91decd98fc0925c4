"""A vLLM plugin that records requests and steps for servingtrace. See docs/recorder.md."""

from __future__ import annotations

import functools

from . import frontend, hooks, scheduler, settings
from .writer import Writer


@functools.cache
def register() -> None:
    """vLLM calls this in each of its processes, and may do so more than once."""
    with hooks.harmless("start"):
        chosen = settings.from_environment()
        if chosen is None:
            return
        writer = Writer(chosen)
        hooks.after_import("vllm.v1.core.sched.scheduler", lambda module: scheduler.install(module.Scheduler, writer))
        hooks.after_import(
            "vllm.v1.engine.output_processor", lambda module: frontend.install(module.OutputProcessor, writer)
        )
        hooks.after_import("vllm.v1.engine.async_llm", frontend.keep_trace_headers)

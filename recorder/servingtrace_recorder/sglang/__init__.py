"""The SGLang plugin. It wraps methods that are no public interface, so it imports nothing of SGLang."""

from __future__ import annotations

import functools

from .. import asgi, hooks, settings
from ..writer import Writer, delay_kill
from . import frontend, scheduler


@functools.cache
def register() -> None:
    """SGLang calls this in its main process and in each scheduler's."""
    with hooks.harmless("start"):
        chosen = settings.from_environment()
        if chosen is None:
            return
        writer = Writer(chosen)
        hooks.after_import("sglang.srt.managers.scheduler", lambda module: scheduler.install(module.Scheduler, writer))
        hooks.after_import(
            "sglang.srt.managers.tokenizer_manager", lambda module: frontend.install(module.TokenizerManager, writer)
        )
        # An Engine kills its schedulers when it shuts down. On SIGTERM a server kills them and itself.
        for name in "sglang.srt.entrypoints.engine", "sglang.srt.managers.tokenizer_manager":
            hooks.after_import(name, delay_kill)
        hooks.after_import("uvicorn.config", lambda module: asgi.install(module.Config, chosen))

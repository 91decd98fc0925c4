"""Records an LLM engine's requests and steps for servingtrace. See docs/recorder.md.

The modules here know no engine. Each engine's hooks are in a folder of its name, and call them.
"""

from .vllm import register

__all__ = ["register"]

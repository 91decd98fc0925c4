"""The environment variables."""

from __future__ import annotations

import logging
import os
import re
import time
from dataclasses import dataclass

FOLDER = "SERVINGTRACE_RECORD_DIR"
BUDGET = "SERVINGTRACE_RECORD_MAX_MIB"
RUN = "SERVINGTRACE_RECORD_RUN"

RUN_PATTERN = r"\d{8}T\d{6}Z_[0-9a-f]{8}"
MIB = 1 << 20

# Below vLLM's logger, so that its handler and level apply.
log = logging.getLogger("vllm.servingtrace")


@dataclass(frozen=True)
class Settings:
    folder: str
    # The bytes that all recorder files in the folder may take.
    budget: int
    # Shared by the processes of one start of the engine.
    run: str

    @property
    def part_size(self) -> int:
        # The folder keeps 1,024 parts, which must be able to fill a large budget.
        return max(min(self.budget // 64, 16 * MIB), self.budget // 512)


def from_environment() -> Settings | None:
    """Returns None if recording is off."""
    folder = os.environ.get(FOLDER)
    if not folder:
        return None
    budget = os.environ.get(BUDGET) or "1024"
    if not budget.isdecimal() or int(budget) == 0:
        raise ValueError(f"{BUDGET} must be a whole number of MiB above 0, not {budget!r}")
    # Children inherit both. Parentage would not do: several API servers are their engines' siblings.
    if not re.fullmatch(RUN_PATTERN, os.environ.get(RUN, "")):
        os.environ[RUN] = time.strftime("%Y%m%dT%H%M%SZ_", time.gmtime()) + os.urandom(4).hex()
    os.environ[FOLDER] = os.path.abspath(os.path.expanduser(folder))
    return Settings(os.environ[FOLDER], int(budget) * MIB, os.environ[RUN])

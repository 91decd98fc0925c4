"""The environment variables."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

FOLDER = "SERVINGTRACE_RECORD_DIR"
BUDGET = "SERVINGTRACE_RECORD_MAX_MIB"
TENANT_HEADER = "SERVINGTRACE_RECORD_TENANT_HEADER"
DEVICE_TIME = "SERVINGTRACE_RECORD_DEVICE_TIME"
RUN = "SERVINGTRACE_RECORD_RUN"
SALT = "SERVINGTRACE_RECORD_SALT"
# A file to create, by which `servingtrace run` can tell why nothing was recorded.
LOADED = "SERVINGTRACE_RECORD_LOADED"

RUN_PATTERN = r"\d{8}T\d{6}Z_[0-9a-f]{8}"
MIB = 1 << 20
DEFAULT_BUDGET = 1024 * MIB

log = logging.getLogger("servingtrace")


@dataclass(frozen=True)
class Settings:
    folder: str
    # The bytes that the files may take.
    budget: int
    # Shared by the processes of one start of the engine.
    run: str
    # Whether the budget is for all runs in the folder. Otherwise it is for this run, and no other's file is deleted.
    budget_covers_folder: bool = False
    # In lower case, or empty.
    tenant_header: str = ""
    # The key with which a credential is turned into a tenant's name. It is never written.
    salt: str = ""
    device_time: bool = False

    @property
    def part_size(self) -> int:
        # The folder keeps 1,024 parts, which must be able to fill a large budget.
        return max(min(self.budget // 64, 16 * MIB), self.budget // 512)


def from_environment() -> Settings | None:
    """Returns None if recording is off."""
    folder = os.environ.get(FOLDER)
    if not folder:
        return None
    if mark := os.environ.get(LOADED):
        with contextlib.suppress(OSError):
            Path(mark).touch()
    budget = os.environ.get(BUDGET)
    if budget and (not budget.isdecimal() or int(budget) == 0):
        raise ValueError(f"{BUDGET} must be a whole number of MiB above 0, not {budget!r}")
    device_time = os.environ.get(DEVICE_TIME) or "0"
    if device_time not in ("0", "1"):
        raise ValueError(f"{DEVICE_TIME} must be 0 or 1, not {device_time!r}")
    tenant_header = os.environ.get(TENANT_HEADER, "").lower()
    if not re.fullmatch(r"[a-z0-9_.-]*", tenant_header):
        raise ValueError(f"{TENANT_HEADER} must be the name of one header, such as X-Tenant")

    # Children inherit these. Parentage would not do: several API servers are their engines' siblings.
    if not re.fullmatch(RUN_PATTERN, os.environ.get(RUN, "")):
        os.environ[RUN] = time.strftime("%Y%m%dT%H%M%SZ_", time.gmtime()) + os.urandom(4).hex()
    os.environ[SALT] = os.environ.get(SALT) or os.urandom(16).hex()
    os.environ[FOLDER] = os.path.abspath(os.path.expanduser(folder))
    return Settings(
        folder=os.environ[FOLDER],
        budget=int(budget) * MIB if budget else DEFAULT_BUDGET,
        run=os.environ[RUN],
        budget_covers_folder=bool(budget),
        tenant_header=tenant_header,
        salt=os.environ[SALT],
        device_time=device_time == "1",
    )

"""steady.py COUNT: serves COUNT requests of 32 tokens on the stand-in, one joining in each step."""

from __future__ import annotations

import sys
import time

from servingtrace_recorder import settings
from servingtrace_recorder.vllm.scheduler import SchedulerHooks
from servingtrace_recorder.writer import Writer

from . import fake

if __name__ == "__main__":
    chosen, engine = settings.from_environment(), fake.Scheduler()
    assert chosen is not None
    SchedulerHooks(engine, Writer(chosen))
    for number in range(int(sys.argv[1])):
        engine.add_request(fake.Request(str(number), max_tokens=32))
        engine.step()
        time.sleep(0.005)
    engine.serve()

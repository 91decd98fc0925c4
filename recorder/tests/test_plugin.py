"""Loading, forking and exiting, each in a new interpreter with a stand-in vllm package."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

from . import fake
from .case import PATIENCE

MAIN = """
import multiprocessing, sys
import servingtrace_recorder
from tests.fake import Request

def serve(name):
    servingtrace_recorder.register()
    from vllm.v1.core.sched.scheduler import Scheduler
    Scheduler().serve(Request(name))

if __name__ == "__main__":
"""


class PluginTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name)
        self.folder = self.root / "records"
        self.module("vllm/v1/core/sched/scheduler.py", "from tests.fake import Scheduler")
        self.module("vllm/__init__.py", "")

    def module(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def run_main(self, *pieces: str, **environment: str) -> str:
        self.module("main.py", MAIN + textwrap.indent("\n".join(map(textwrap.dedent, pieces)), "    "))
        defaults = {"PYTHONPATH": str(Path(__file__).parents[1]), "SERVINGTRACE_RECORD_DIR": "records"}
        return subprocess.check_output(
            [sys.executable, "-B", "main.py"],
            cwd=self.root,
            env={**os.environ, **defaults, **environment},
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )

    def served(self) -> list[str]:
        return sorted(line["id"] for line in fake.lines(self.folder, "queued"))

    def test_it_is_off_without_the_variable(self) -> None:
        self.assertEqual(self.run_main("serve('a')", SERVINGTRACE_RECORD_DIR=""), "")
        self.assertEqual(list(self.root.rglob("*.jsonl")), [])

    def test_loading_twice_records_once_and_the_exit_writes_the_rest(self) -> None:
        self.assertEqual(self.run_main("serve('a'); serve('b')"), "")
        self.assertEqual(self.served(), ["a", "b"])

    def test_it_hooks_what_was_imported_before_and_imports_nothing(self) -> None:
        script = "import vllm.v1.core.sched.scheduler; serve('a'); print('vllm.v1.engine' in sys.modules)"
        self.assertEqual(self.run_main(script), "False\n")
        self.assertEqual(self.served(), ["a"])

    def test_children_write_their_own_files_in_one_run(self) -> None:
        self.run_main("""
            servingtrace_recorder.register()
            from vllm.v1.core.sched.scheduler import Scheduler
            engine = Scheduler()
            engine.serve(Request("parent"))
            for method, target, argument in ("fork", engine.serve, Request("fork")), ("spawn", serve, "spawn"):
                child = multiprocessing.get_context(method).Process(target=target, args=(argument,))
                child.start()
                child.join()
        """)
        self.assertEqual(self.served(), ["fork", "parent", "spawn"])
        headers = fake.lines(self.folder, "header")
        self.assertEqual((len({h["pid"] for h in headers}), len({h["run"] for h in headers})), (3, 1))

    def test_sglang_is_switched_on_by_the_same_variable(self) -> None:
        self.module("sglang/srt/managers/scheduler.py", "from tests.fake_sglang import Request, Scheduler")
        script = """
            from servingtrace_recorder.sglang import register
            register()
            from sglang.srt.managers import scheduler
            scheduler.Scheduler().serve(scheduler.Request("a"))
        """
        self.assertEqual(self.run_main(script, SERVINGTRACE_RECORD_DIR="") + self.run_main(script), "")
        self.assertEqual(self.served(), ["a"])
        self.assertEqual(fake.lines(self.folder, "header")[0]["engine"], "sglang")

    def test_bad_settings_and_unknown_versions_are_only_logged(self) -> None:
        self.assertIn("whole number of MiB", self.run_main("serve('a')", SERVINGTRACE_RECORD_MAX_MIB="1G"))
        self.assertIn("drops lines", self.run_main("serve('a')", SERVINGTRACE_RECORD_DIR="main.py"))
        self.module("vllm/v1/core/sched/scheduler.py", "")
        script = "servingtrace_recorder.register(); import vllm.v1.core.sched.scheduler"
        self.assertIn("could not hook into", self.run_main(script))

    def test_an_engine_that_is_killed_right_after_its_signal_has_written_its_lines(self) -> None:
        self.module("vllm/v1/utils.py", "import os\ndef kill_process_tree(pid): os.kill(pid, 9)")
        self.run_main("""
            servingtrace_recorder.register()
            from vllm.v1 import utils
            served = multiprocessing.Event()
            def engine():
                serve("last")
                served.set()
                multiprocessing.Event().wait()
            child = multiprocessing.get_context("fork").Process(target=engine)
            child.start()
            served.wait()
            utils.kill_process_tree(child.pid)
        """)
        self.assertEqual(self.served(), ["last"])

"""What is recorded of vLLM's scheduler, and what its failures cost."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any
from unittest import mock

from servingtrace_recorder.hooks import MAX_FAILURES
from servingtrace_recorder.vllm import scheduler

from . import fake
from .case import PATIENCE, TRACEPARENT, RecorderCase
from .fake import Request


class Recent(fake.Scheduler):
    """Has the methods that vLLM got after 0.10."""

    def __init__(self) -> None:
        super().__init__()
        self.connector = SimpleNamespace(
            get_num_new_matched_tokens=lambda *_: None, update_state_after_alloc=lambda *_: None
        )
        self.pulling: Request | None = None

    def add_request(self, request: Request) -> None:
        if request.request_id in self.requests:
            self.finish_requests([request.request_id])
        else:
            super().add_request(request)

    def schedule(self, throttle: bool = False) -> Any:
        if request := self.pulling:
            self.connector.get_num_new_matched_tokens(request, 16)
            self.connector.update_state_after_alloc(request, None, request.num_prompt_tokens - 16)
            request.status.name, self.pulling = "WAITING_FOR_REMOTE_KVS", None
            self.waiting.remove(request)
        return super().schedule()

    def _preempt_request(self, request: Request) -> None:
        self.put_back(request)

    def _update_request_as_session(self, session: Request, update: Request) -> None:
        session.num_prompt_tokens = session.num_computed_tokens + update.num_prompt_tokens
        session.num_output_tokens = 0

    def finish_requests(self, request_ids: list[str] | None) -> None:
        for request_id in request_ids or list(self.requests):
            self._free_request(self.requests[request_id])

    def _free_request(self, request: Request) -> None:
        self.running = [other for other in self.running if other is not request]
        del self.requests[request.request_id]


class SchedulerTest(RecorderCase):
    def test_a_requests_life(self) -> None:
        odd = 'a"\\\n\ud800é'
        self.engine.serve(Request(odd, max_tokens=2, traceparent=TRACEPARENT))
        self.flush()
        [[header, *lines]] = fake.parts(self.folder)
        self.assertEqual(header["settings"], {"max-num-seqs": 8, "block-size": 16, "num-gpu-blocks-override": 900})
        self.assertEqual([line["t"] for line in lines], sorted(line["t"] for line in lines))
        load = {"waiting": 0, "running": 1, "kv": 0.25}
        options = {"model": "model", "max_tokens": 2, "logprobs": 5}
        self.assertEqual(
            [{key: line[key] for key in line.keys() - {"t", "took", "since_arrival"}} for line in lines],
            [
                {"k": "queued", "ref": 1, "id": odd, "prompt": 10, "traceparent": TRACEPARENT, **options},
                {"k": "scheduled", "step": 1, "context": 0, "refs": [1], "computed": [0], "tokens": [10], **load},
                {"k": "executed"},
                {"k": "scheduled", "step": 2, "context": 10, **load},
                {"k": "executed"},
                {"k": "finished", "ref": 1, "reason": "length", "output": 2},
            ],
        )

    def test_overlapping_steps_are_paired_and_empty_ones_left_out(self) -> None:
        self.engine.step()
        self.engine.add_request(Request("a"))
        first, second = self.engine.schedule(), self.engine.schedule(throttle=True)
        self.engine.update_from_output(first, None)
        self.engine.update_from_output(scheduler_output=second, model_runner_output=None)
        starts = [end - took for end, took in zip(self.column("executed", "t"), self.column("executed", "took"))]
        self.assertEqual((len(starts), starts), (2, self.column("scheduled", "t")))

    def test_a_preemption_is_seen_though_another_request_takes_its_place(self) -> None:
        self.engine.add_request(victim := Request("a"))
        self.engine.step()
        self.engine.victim = victim
        self.engine.serve(Request("b"))
        self.assertEqual(self.column("preempted", "ref"), [1])
        self.assertEqual(self.column("resumed", "context"), [11])

    def test_an_id_that_is_used_again_starts_afresh(self) -> None:
        self.engine.serve(Request("a", prompt=4, max_tokens=1))
        self.engine.serve(Request("a", prompt=5, max_tokens=1))
        self.assertEqual(self.column("queued", "ref"), [1, 2])
        self.assertEqual(fake.batches(self.folder), [[("a", 0, 4)], [("a", 0, 5)]])

    def test_pooling_adapters_and_a_false_traceparent(self) -> None:
        request = Request("a", traceparent="a client's secret")
        request.sampling_params, request.lora_request = None, SimpleNamespace(lora_name="adapter")
        self.engine.serve(request)
        self.assertEqual(self.column("queued", "model"), ["adapter"])
        self.assertEqual(self.column("queued", "traceparent") + self.column("queued", "max_tokens"), [None, None])

    def test_a_subclass_that_calls_its_base_is_recorded_once(self) -> None:
        class Base(fake.Scheduler):
            pass

        class Custom(Base):
            def schedule(self, throttle: bool = False) -> Any:
                return super().schedule()

        scheduler.install(Base, self.writer)
        Custom().serve(Request("a", max_tokens=3))
        self.assertEqual(self.column("scheduled", "context"), [0, 10, 11])

    def test_yields_and_drafts_are_listed_and_padding_is_no_draft(self) -> None:
        self.engine.add_request(first := Request("a", max_tokens=9))
        self.engine.step(yields={"a": 0})
        self.engine.add_request(padded := Request("b", max_tokens=9))
        first.drafts = padded.drafts = 3
        self.engine.step(yields={"a": 3})
        self.assertEqual(self.column("executed", "refs"), [[1], [1]])
        self.assertEqual(self.column("executed", "yields"), [[0], [3]])
        self.assertEqual(self.column("executed", "drafts"), [None, [3]])

    def test_a_prefix_is_written_without_its_hashes(self) -> None:
        requests = [Request(name) for name in "ab"]
        requests[0].block_hashes, requests[1].block_hashes = fake.chain(1, 2, 3), fake.chain(1, 2, 4)
        self.engine.serve(*requests)
        first, second = self.column("finished", "prefix")
        self.assertRegex(second, rf"^{first.removesuffix(':48')}:32,\w+:48$")
        self.assertNotIn(first[:8], b"".join(fake.chain(1, 2, 3)).hex())


class RecentSchedulerTest(RecorderCase):
    def setUp(self) -> None:
        super().setUp()
        scheduler.SchedulerHooks(engine := Recent(), self.writer)
        self.recent = engine

    def test_a_preemption_outside_a_pass(self) -> None:
        self.recent.add_request(request := Request("a"))
        self.recent.step()
        self.recent._preempt_request(request)
        self.recent.serve()
        self.assertEqual(self.column("preempted", "ref"), [1])
        self.assertEqual(fake.batches(self.folder), [[("a", 0, 10)], [("a", 0, 11)], [("a", 11, 1)]])

    def test_a_wait_for_remote_blocks_ends_with_their_arrival_or_with_the_request(self) -> None:
        for name in "ab":
            request: Any = Request(name, prompt=40)
            request.kv_transfer_params = {"do_remote_prefill": True}
            self.recent.add_request(request)
            self.recent.pulling = request
            self.recent.step()
        self.recent.step(kv_connector_output=SimpleNamespace(finished_recving={"a"}))
        self.assertEqual(self.column("fetched", "ref"), [1])
        self.recent.finish_requests(["b"])
        self.assertEqual(self.column("fetched", "ref"), [1, 2])
        self.assertEqual(self.column("queued", "side"), ["decode", "decode"])
        self.assertEqual(self.column("fetching", "local") + self.column("fetching", "waits"), [16, 16, True, True])

    def test_a_clean_up_message_is_no_request(self) -> None:
        request: Any = Request("a")
        request.abort_immediately = True
        self.recent.add_request(request)
        self.recent.finish_requests(["a"])
        self.assertEqual(self.column("header", "t"), [])

    def test_streamed_input_counts_all_chunks_and_ends_normally(self) -> None:
        self.recent.add_request(session := Request("a", prompt=20, max_tokens=99))
        for chunk in range(3):
            if chunk:
                self.recent._update_request_as_session(session, Request("a", prompt=20))
            for _ in range(5):
                self.recent.step()
        self.recent.add_request(Request("a"))
        self.assertEqual(self.column("extended", "input") + self.column("extended", "prompt"), [40, 60, 44, 68])
        self.assertEqual(self.column("finished", "output") + self.column("finished", "reason"), [15, "stop"])

    def test_a_shutdown_is_told_from_an_abort(self) -> None:
        for name in "ab":
            self.recent.add_request(Request(name))
        self.recent.finish_requests(["a"])
        self.recent.finish_requests(None)
        self.assertEqual(self.column("finished", "reason"), ["abort", "dropped"])

    def test_the_steps_in_flight_at_a_shutdown_are_written_at_once(self) -> None:
        self.recent.add_request(Request("a"))
        batch = self.recent.schedule()
        with mock.patch.object(scheduler, "INTERVAL", PATIENCE):
            self.recent.finish_requests(None)
            self.recent.update_from_output(batch, SimpleNamespace(kv_connector_output=None))
        self.assertEqual(len(fake.lines(self.folder, "executed")), 1)


class FailureTest(RecorderCase):
    def test_results_and_errors_pass_through(self) -> None:
        self.engine.add_request(Request("a"))
        self.assertEqual(self.engine.update_from_output(self.engine.schedule(), None)[0].outputs, [fake.output("a")])
        with self.assertRaises(KeyError):
            self.engine._free_request(Request("unknown"))

    def test_a_failure_costs_a_line_and_is_marked(self) -> None:
        self.engine.add_request(Request("a"))
        self.engine.step()
        with self.assertLogs("servingtrace", "WARNING"):
            self.engine.kv_cache_manager.usage = None
            self.engine.step()
            self.flush()
        self.engine.kv_cache_manager.usage = 0.5
        self.engine.step()
        self.assertEqual(self.column("header", "lost"), [None, True])
        self.assertEqual(self.column("scheduled", "names"), [None, [[1, "a", 10, 2]]])
        self.assertEqual(fake.batches(self.folder), [[("a", 0, 10)], [("a", 11, 1)]])

    def test_it_gives_up_on_a_version_that_it_does_not_understand(self) -> None:
        del self.engine.kv_cache_manager
        with self.assertLogs("servingtrace", "WARNING") as logs:
            self.engine.serve(request := Request("a", max_tokens=100))
            self.flush()
        self.assertEqual(request.num_output_tokens, 100)
        self.assertEqual(sum("does not understand" in message for message in logs.output), 2)
        self.assertLessEqual(len(self.column("header", "t")), MAX_FAILURES + 1)

    def test_a_scheduler_that_lacks_a_method_is_left_alone(self) -> None:
        class Other:
            def __init__(self) -> None:
                self.vllm_config = fake.Scheduler().vllm_config

            def add_request(self) -> None:
                pass

        scheduler.install(Other, self.writer)
        with self.assertLogs("servingtrace", "WARNING"):
            self.assertEqual(list(vars(Other())), ["vllm_config"])

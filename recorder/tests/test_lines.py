"""What is recorded of schedulers and front ends."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from servingtrace_recorder import scheduler
from servingtrace_recorder.frontend import FrontEndRecorder
from servingtrace_recorder.hooks import MAX_FAILURES

from . import fake
from .case import RecorderCase
from .fake import Request

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


class SchedulerTest(RecorderCase):
    def test_a_requests_life(self) -> None:
        odd = 'a"\\\n\ud800é'
        self.engine.serve(Request(odd, max_tokens=2, traceparent=TRACEPARENT))
        self.flush()
        [[_, *lines]] = fake.parts(self.folder)
        self.assertEqual([line["t"] for line in lines], sorted(line["t"] for line in lines))
        load = {"waiting": 0, "running": 1, "kv": 0.25}
        options = {"model": "model", "max_tokens": 2, "logprobs": 5}
        self.assertEqual(
            [{key: value for key, value in line.items() if key not in ("t", "start")} for line in lines],
            [
                {"k": "queued", "id": odd, "prompt": 10, "traceparent": TRACEPARENT, **options},
                {"k": "scheduled", "names": [[1, odd, 10, 0]], "tokens": [10], "refs": [1], "computed": [0], **load},
                {"k": "executed"},
                {"k": "scheduled", "refs": [1], "computed": [10], **load},
                {"k": "executed"},
                {"k": "finished", "id": odd, "reason": "length", "output": 2},
            ],
        )

    def test_overlapping_steps_are_paired_and_empty_ones_left_out(self) -> None:
        self.engine.step()
        self.engine.add_request(Request("a"))
        first, second = self.engine.schedule(), self.engine.schedule(throttle=True)
        self.engine.update_from_output(first, None)
        self.engine.update_from_output(scheduler_output=second, model_runner_output=None)
        self.assertEqual(len(self.column("scheduled", "t")), 2)
        self.assertEqual(self.column("executed", "start"), self.column("scheduled", "t"))

    def test_a_preemption_is_seen_though_another_request_takes_its_place(self) -> None:
        self.engine.add_request(victim := Request("a"))
        self.engine.step()
        self.engine.victim = victim
        self.engine.serve(Request("b"))
        self.assertEqual(self.column("preempted", "id"), ["a"])

    def test_token_counts_leave_out_only_leading_ones(self) -> None:
        for prompts in [1, 1, 7, 1, 5], [9] + [1] * 20, [1, 1]:
            self.engine.serve(*(Request(str(i), prompt, max_tokens=1) for i, prompt in enumerate(prompts)))
        self.assertEqual(self.column("scheduled", "tokens"), [[7, 1, 5], [9] + [1] * 20, None])

    def test_an_id_that_is_used_again_starts_afresh(self) -> None:
        self.engine.serve(Request("a", prompt=4, max_tokens=1))
        self.engine.serve(Request("a", prompt=5, max_tokens=1))
        self.assertEqual(self.column("scheduled", "names"), [[[1, "a", 4, 0]], [[2, "a", 5, 0]]])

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
        self.assertEqual(self.column("scheduled", "computed"), [[0], [10], [11]])


class FailureTest(RecorderCase):
    def test_results_and_errors_pass_through(self) -> None:
        self.assertEqual(self.engine.update_from_output(self.engine.schedule(), "result"), "result")
        with self.assertRaises(KeyError):
            self.engine._free_request(Request("unknown"))

    def test_a_failure_costs_a_line_and_is_marked(self) -> None:
        self.engine.add_request(Request("a"))
        self.engine.step()
        with self.assertLogs("vllm.servingtrace", "WARNING"):
            self.engine.kv_cache_manager.usage = None
            self.engine.step()
        self.engine.kv_cache_manager.usage = 0.5
        self.engine.step()
        self.assertEqual(self.column("header", "lost"), [None, True])
        self.assertEqual(self.column("scheduled", "names"), [[[1, "a", 10, 0]], [[1, "a", 10, 2]]])

    def test_it_gives_up_on_a_version_that_it_does_not_understand(self) -> None:
        del self.engine.kv_cache_manager
        with self.assertLogs("vllm.servingtrace", "WARNING") as logs:
            self.engine.serve(request := Request("a", max_tokens=100))
        self.assertEqual(request.num_output_tokens, 100)
        self.assertEqual(sum("does not understand" in message for message in logs.output), 2)
        self.assertLessEqual(len(self.column("header", "t")), MAX_FAILURES)

    def test_a_scheduler_that_lacks_a_method_is_left_alone(self) -> None:
        class Other:
            def __init__(self) -> None:
                self.vllm_config = fake.Scheduler().vllm_config

            def add_request(self) -> None:
                pass

        scheduler.install(Other, self.writer)
        with self.assertLogs("vllm.servingtrace", "WARNING"):
            self.assertEqual(list(vars(Other())), ["vllm_config"])


class FrontEndTest(RecorderCase):
    def setUp(self) -> None:
        super().setUp()
        self.front = fake.OutputProcessor()
        FrontEndRecorder(self.front, self.writer)

    def test_choices_arrive_once_under_the_callers_id(self) -> None:
        parent = SimpleNamespace(request_id="call", n=2)
        for index in range(2):
            self.front.add_request(Request(f"{index}_call", traceparent=TRACEPARENT), "", parent, index)
        suffixed: Any = Request("other-0123abcd")
        suffixed.external_req_id = "other"
        self.front.add_request(suffixed, "")
        self.front.add_request(suffixed, "more input")
        self.assertEqual(self.column("arrived", "id"), ["call", "other"])
        self.assertEqual(self.column("arrived", "n"), [2, 1])
        self.assertEqual(self.column("arrived", "traceparent"), [TRACEPARENT, None])

    def test_stop_strings_and_aborts_are_told_apart(self) -> None:
        for name in "abc":
            self.front.add_request(Request(name), "")
        self.front.process_outputs([SimpleNamespace(request_id=name, detokenizer=None) for name in "ab"], ["b"])
        self.front.abort_requests(["a", "c"])
        self.assertEqual(self.column("responded", "id"), ["a", "b", "c"])
        self.assertEqual(self.column("responded", "reason"), ["stop", "stop_string", "abort"])

    def test_no_prompt_and_no_token_is_written(self) -> None:
        self.front.add_request(request := Request("a"), "a secret")
        self.engine.serve(request)
        state = SimpleNamespace(request_id="a", detokenizer=SimpleNamespace(output_token_ids=[fake.SECRET_TOKEN] * 3))
        self.front.process_outputs([state], [])
        self.assertEqual(self.column("responded", "output"), [3])
        self.assertNotRegex(str(fake.parts(self.folder)), rf"secret|\b{fake.SECRET_TOKEN}\b")

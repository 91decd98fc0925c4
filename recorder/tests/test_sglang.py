"""SGLang's hooks, on a stand-in. tests/real has the loads for the real one."""

from __future__ import annotations

import copy
import random
from types import SimpleNamespace
from typing import Any

from servingtrace_recorder.hooks import MAX_FAILURES
from servingtrace_recorder.sglang import frontend, scheduler

from . import fake, fake_sglang
from .case import RecorderCase
from .fake_sglang import AbortReq, Request, batch


class SchedulerTest(RecorderCase):
    def start(self, *requests: Request, **options: Any) -> fake_sglang.Scheduler:
        class Scheduler(fake_sglang.Scheduler):
            pass

        scheduler.install(Scheduler, self.writer)
        engine = Scheduler(**options)
        for request in requests:
            engine._add_request_to_queue(request)
        return engine

    def test_under_overlap_a_cut_prompt_gets_no_token_and_a_surplus_step_ends_nothing(self) -> None:
        engine = self.start(a := Request("a", prompt=10, max_tokens=1))
        chunk, rest = engine.launch(batch([(a, 4, 6)])), engine.launch(batch([(a, 4, 10)]))
        engine.process_batch_result(chunk, {})
        surplus = engine.launch(batch(decoding=[(a, 11)]))
        engine.process_batch_result(rest, {a: 1})
        engine.process_batch_result(surplus, {})

        self.assertEqual(self.column("executed", "yields"), [[0], None, None])
        self.assertEqual(fake.batches(self.folder), [[("a", 2, 4)], [("a", 6, 4)], [("a", 10, 1)]])
        kinds = [line["k"] for line in fake.parts(self.folder)[0]]
        self.assertEqual(kinds[-3:], ["executed", "finished", "executed"])

    def test_a_step_ends_after_the_wait_for_the_device(self) -> None:
        engine = self.start()
        engine.device_wait = 0.02
        engine.serve(Request("a"))
        self.assertGreaterEqual(self.column("executed", "took")[0], 0.02e9)

    def test_a_retracted_request_loses_the_token_in_flight_and_resumes(self) -> None:
        engine = self.start(a := Request("a", max_tokens=9))
        engine.process_batch_result(engine.launch(batch([(a, 10, 10)])), {a: 1})
        in_flight = engine.launch(batch(decoding=[(a, 11)]))
        engine._add_request_to_queue(a, is_retracted=True)
        engine.process_batch_result(in_flight, {})
        engine.process_batch_result(engine.launch(batch([(a, 11, 11)])), {a: 1})

        self.assertEqual(self.column("executed", "yields"), [None, [0], None])
        self.assertEqual((self.column("preempted", "ref"), self.column("resumed", "context")), ([1], [11]))

    def test_a_mixed_step_lists_its_new_members_last(self) -> None:
        engine = self.start(a := Request("a"), b := Request("b", prompt=7), mixed=True)
        engine.process_batch_result(engine.launch(batch([(a, 10, 10)])), {a: 1})
        engine.launch(batch([(b, 7, 7)], [(a, 11)]))
        self.assertEqual(self.column("scheduled", "waiting"), [1, 0])
        self.assertEqual(fake.batches(self.folder)[1], [("a", 10, 1), ("b", 0, 7)])

    def test_an_output_ends_its_finished_requests_wherever_they_stand(self) -> None:
        for mixed in False, True:
            requests = [Request(f"{mixed}-{i}", max_tokens=tokens) for i, tokens in enumerate([1, 9, 2, 3, 9, 4])]
            engine = self.start(*requests, mixed=mixed)
            step = engine.launch(batch([(request, 10, 10) for request in requests]))
            engine.process_batch_result(step, dict.fromkeys(requests, 4))
        self.assertEqual(sorted(self.column("finished", "output")), [1, 1, 2, 2, 3, 3, 4, 4])

    def run_at_random(self, mixed: bool) -> None:
        chance, engine = random.Random(1), self.start(mixed=mixed)
        waiting: list[Request] = []
        running: list[Request] = []
        positions: dict[Request, int] = {}
        steps = []
        in_flight: Any = None
        for number in range(3000):
            if chance.random() < 0.15:
                waiting.append(Request(str(number), chance.randint(1, 40), chance.randint(1, 90)))
                engine._add_request_to_queue(waiting[-1])
            running = [request for request in running if not request.finished()]
            if running and chance.random() < 0.01:
                waiting.append(running.pop(chance.randrange(len(running))))
                engine._add_request_to_queue(waiting[-1], is_retracted=True)
                del positions[waiting[-1]]
                in_flight = in_flight and (in_flight[0], [other for other in in_flight[1] if other is not waiting[-1]])
            prefilling = []
            for request in waiting[: chance.randint(0, 2)]:
                start = positions.get(request, 0)
                end = min(start + 30, len(request.origin_input_ids) + len(request.output_ids))
                prefilling.append((request, end - start, end))
                if end == start + 30:
                    break  # Only the last can be cut.
            decoding = [(request, positions[request] + 1) for request in running if mixed or not prefilling]
            result, in_flight = in_flight, None
            if members := [*prefilling, *[(request, 1, end) for request, end in decoding]]:
                step = engine.launch(batch(prefilling, decoding))
                steps.append([(request.rid, end - tokens, tokens) for request, tokens, end in members])
                positions.update({request: end for request, _, end in members})
                in_flight = step, [request for request in step.reqs if request is not step.chunked_req]
                prefilled = [request for request, _, _ in prefilling if request is not step.chunked_req]
                waiting = [request for request in waiting if request not in prefilled]
                running = prefilled + running if mixed else running + prefilled
            if result:
                engine.process_batch_result(result[0], {request: 1 for request in result[1] if not request.finished()})

        self.assertGreater(self.column("scheduled", "refs").count(None), 0.8 * len(steps))
        self.assertGreater(len(self.column("header", "t")), 10)
        self.assertEqual(list(map(sorted, fake.batches(self.folder))), list(map(sorted, steps)))

    def test_the_lines_give_every_batch_of_a_random_load(self) -> None:
        self.run_at_random(mixed=False)

    def test_the_lines_give_every_batch_of_a_random_load_with_mixed_steps(self) -> None:
        self.run_at_random(mixed=True)

    def test_drafts_count_up_to_the_end_of_the_output(self) -> None:
        engine = self.start(a := Request("a", max_tokens=6), drafts=3)
        engine.process_batch_result(engine.launch(batch([(a, 10, 10)])), {a: 1})
        for accepted in 3, 4:
            engine.process_batch_result(engine.launch(batch(decoding=[(a, 0)])), {a: accepted})
        self.assertEqual(self.column("executed", "yields"), [None, [3], [2]])
        self.assertEqual(self.column("executed", "drafts"), [None, [3], [3]])
        self.assertEqual(fake.batches(self.folder)[1:], [[("a", 10, 4)], [("a", 13, 4)]])

    def test_an_abort_is_told_from_a_refusal_also_if_an_id_is_used_twice(self) -> None:
        engine = self.start(first := Request("a"), second := Request("a"))
        send = engine.ipc_channels.send_to_tokenizer.send_output
        send(AbortReq("a", {"type": "abort", "status_code": 503}), second)
        send(AbortReq("a"), first)
        self.assertEqual(self.column("queued", "id"), ["a", "a#1"])
        self.assertEqual(self.column("finished", "ref"), [2, 1])
        self.assertEqual(self.column("finished", "reason"), ["error", "dropped"])

    def test_only_the_first_rank_records_and_it_writes_settings_but_no_secret(self) -> None:
        for rank in range(2):
            self.start(tp_rank=rank).serve(Request(f"rank-{rank}", prompt=40))
        self.assertEqual(self.column("queued", "id"), ["rank-0"])
        settings = self.column("header", "settings")[0]
        self.assertEqual((settings["max-running-requests"], settings["chunked-prefill-size"]), (48, -1))
        self.assertRegex(self.column("finished", "prefix")[0], r"^\w+:32$")
        for secret in str(fake.SECRET_TOKEN), "not-to-be-written":
            self.assertNotIn(secret, str(fake.parts(self.folder)))

    def test_a_failing_hook_costs_only_warnings(self) -> None:
        engine = self.start()
        del engine.pool_stats_observer
        requests = [Request(str(i)) for i in range(2 * MAX_FAILURES)]
        with self.assertLogs("servingtrace") as logs:
            for request in requests:
                engine.serve(request)
            self.flush()
        self.assertTrue(all(request.finished() for request in requests))
        self.assertEqual(len(logs.output), 3, logs.output)
        for warning in "lost a line", "has stopped", "lost lines before":
            self.assertIn(warning, str(logs.output))
        self.assertEqual(self.column("executed", "t"), [])

    def test_an_unknown_version_is_left_as_it_is(self) -> None:
        class Old(fake_sglang.Scheduler):
            def __init__(self) -> None:
                super().__init__()
                del self.ps

        scheduler.install(Old, self.writer)
        with self.assertLogs("servingtrace") as logs:
            Old().serve(Request("a"))
        self.assertIn("the engine goes on without", logs.output[0])
        self.assertEqual(self.column("queued", "id"), [])


class FrontEndTest(RecorderCase):
    def setUp(self) -> None:
        super().setUp()
        manager_class = fake_sglang.new_manager_class()
        frontend.install(manager_class, self.writer)
        self.manager = manager_class()

    def test_each_request_is_answered_once_and_only_a_stream_has_a_first_token(self) -> None:
        manager, requests = self.manager, [Request("stream"), Request("whole")]
        manager._send_batch_request([manager.take("stream", stream=True), manager.take("whole"), manager.take("gone")])
        manager._send_one_request(manager.take("HEALTH_CHECK_1"))
        for finished_len in None, 2:
            for request in requests:
                request.output_ids.append(7)
                request.finished_len = finished_len
            manager._handle_batch_output(fake_sglang.output_of(requests))
        manager._discard_pending_req_states(SimpleNamespace(rid=["stream", "whole", "gone"]))

        self.assertEqual(self.column("arrived", "id"), ["stream", "whole", "gone"])
        self.assertEqual(self.column("responded", "reason"), ["length", "length", "abort"])
        self.assertEqual([bool(first) for first in self.column("responded", "first")], [True, False, False])

    def test_the_choices_of_a_call_share_its_arrival(self) -> None:
        manager = self.manager
        manager.take("call")
        manager._handle_batch_request(SimpleNamespace(rid=["call"], batch_size=1, parallel_sample_num=2))
        for rid in "first", "second":
            manager._send_one_request(manager.take(rid, prompt=copy.copy(manager.rid_to_state["call"].obj)))
        self.assertEqual(self.column("arrived", "n"), [2, 2])
        for key in "call", "start":
            first, second = self.column("arrived", key)
            self.assertTrue(first and first == second)

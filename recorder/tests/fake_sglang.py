"""A stand-in for the parts of SGLang that the recorder touches."""

from __future__ import annotations

import time
from array import array
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from .fake import SECRET_TOKEN


class Request:
    def __init__(self, rid: str, prompt: int = 10, max_tokens: int = 3) -> None:
        self.rid, self.output_ids = rid, array("q")
        self.origin_input_ids = self.origin_input_ids_unpadded = array("q", [SECRET_TOKEN] * prompt)
        self.sampling_params = SimpleNamespace(max_new_tokens=max_tokens)
        self.return_logprob, self.logprob_start_len = False, -1
        self.lora_id = self.priority = self.to_finish = self.input_embeds = self.extra_key = None
        self.finished_len: int | None = None

    def finished(self) -> bool:
        return self.finished_len is not None


class AbortReq:
    def __init__(self, rid: str, finished_reason: dict[str, Any] | None = None) -> None:
        self.rid, self.finished_reason = rid, finished_reason


class Sender:
    def send_output(self, output: Any, recv_obj: Any = None) -> None:
        pass


class Mode:
    def __init__(self, decodes: bool) -> None:
        self._decodes = decodes

    def is_decode(self) -> bool:
        return self._decodes


def batch(prefilling: Sequence[tuple[Request, int, int]] = (), decoding: Sequence[tuple[Request, int]] = ()) -> Any:
    """Takes (request, tokens, end) of those that prefill, and (request, end) of those that decode."""
    cut = [request for request, _, end in prefilling if end < len(request.origin_input_ids) + len(request.output_ids)]
    return SimpleNamespace(
        reqs=[member[0] for member in (*prefilling, *decoding)],
        forward_mode=Mode(not prefilling),
        decoding_reqs=[request for request, _ in decoding] if prefilling else None,
        chunked_req=cut[0] if cut else None,
        seq_lens_cpu=array("q", [member[-1] for member in (*prefilling, *decoding)]),
        extend_lens=[tokens for _, tokens, _ in prefilling] + [1] * len(decoding),
    )


def output_of(requests: Sequence[Request]) -> Any:
    return SimpleNamespace(
        rids=[request.rid for request in requests],
        finished_reasons=[{"type": "length"} if request.finished() else None for request in requests],
        completion_tokens=[len(request.output_ids) for request in requests],
    )


class Scheduler:
    """It runs the batches that it is given."""

    def __init__(self, tp_rank: int = 0, mixed: bool = False, drafts: int = 0) -> None:
        class ResultProcessor:  # The hooks go on its class.
            def _normalize_decode_outputs(self, wait: float) -> None:
                if wait:
                    time.sleep(wait)

            def move_logprobs_to_cpu(self) -> None:
                pass

        self.ps = SimpleNamespace(attn_tp_rank=tp_rank, attn_cp_rank=0, pp_rank=0, dp_rank=None, tp_size=2)
        self.server_args = SimpleNamespace(
            served_model_name="test-model", speculative_num_draft_tokens=drafts + 1, api_key="not-to-be-written"
        )
        self.spec_algorithm = SimpleNamespace(is_none=lambda: not drafts)
        self.disaggregation_mode = SimpleNamespace(value="null")
        self.is_generation = self.enable_overlap = True
        self.is_mixed_chunk, self.chunked_prefill_size, self.max_running_requests = mixed, None, 48
        self.batch_result_processor = ResultProcessor()
        self.ipc_channels = SimpleNamespace(send_to_tokenizer=Sender(), send_to_detokenizer=Sender())
        stats = SimpleNamespace(get_max_pool_usage=lambda: 0.25)
        self.pool_stats_observer = SimpleNamespace(get_pool_stats=lambda: stats)
        self.forward_ct, self.device_wait = 0, 0.0

    def _add_request_to_queue(self, req: Request, is_retracted: bool = False) -> None:
        pass

    def get_next_batch_to_run(self, running_batch: Any) -> Any:
        return SimpleNamespace(batch_to_run=running_batch)

    def run_batch(self, batch: Any) -> None:
        batch.forward_iter = self.forward_ct = self.forward_ct + 1

    def process_batch_result(self, batch: Any, result: dict[Request, int]) -> None:
        self.batch_result_processor._normalize_decode_outputs(self.device_wait)
        for request, tokens in result.items():
            request.output_ids.extend([SECRET_TOKEN] * tokens)
            if len(request.output_ids) >= request.sampling_params.max_new_tokens:
                request.finished_len = request.sampling_params.max_new_tokens
        self.ipc_channels.send_to_detokenizer.send_output(output_of(list(result)))

    def launch(self, batch: Any) -> Any:
        self.run_batch(self.get_next_batch_to_run(batch).batch_to_run)
        return batch

    def serve(self, request: Request) -> None:
        """Gives a request all its tokens in one step."""
        prompt = len(request.origin_input_ids)
        self._add_request_to_queue(request)
        step = self.launch(batch([(request, prompt, prompt)]))
        self.process_batch_result(step, {request: request.sampling_params.max_new_tokens})


def new_manager_class() -> Any:
    """The hooks go on the class."""

    class TokenizerManager:
        def __init__(self) -> None:
            self.rid_to_state: dict[str, Any] = {}
            self.disaggregation_mode = SimpleNamespace(value="null")

        def take(self, rid: str, stream: bool = False, prompt: Any = None) -> Any:
            stamps = SimpleNamespace(created_time=time.perf_counter())
            self.rid_to_state[rid] = SimpleNamespace(obj=prompt or SimpleNamespace(), time_stats=stamps)
            return SimpleNamespace(rid=rid, stream=stream)

        def _ignore(self, *_: Any) -> None:
            pass

        _handle_batch_request = _send_one_request = _send_batch_request = _ignore
        _handle_batch_output = _handle_abort_req = _discard_pending_req_states = _ignore

    return TokenizerManager

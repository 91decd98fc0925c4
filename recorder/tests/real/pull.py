"""A KV connector for vLLM that goes through the states of an asynchronous pull, and moves no bytes.

A request's kv_transfer_params can give `pull_ms` and `fail`.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from vllm.distributed.kv_transfer.kv_connector.v1.base import KVConnectorBase_V1, KVConnectorMetadata


@dataclass
class Pulls(KVConnectorMetadata):  # type: ignore[misc]
    # By request: the pull's seconds, and the blocks that fail.
    new: dict[str, tuple[float, list[int]]]


class PretendedPull(KVConnectorBase_V1):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._new: dict[str, tuple[float, list[int]]] = {}
        self._running: dict[str, tuple[float, list[int]]] = {}
        self._failed_blocks: set[int] = set()

    # In the scheduler.

    def get_num_new_matched_tokens(self, request: Any, num_computed_tokens: int) -> tuple[int, bool]:
        if (request.kv_transfer_params or {}).get("do_remote_prefill"):
            return request.num_prompt_tokens - num_computed_tokens, True
        return 0, False

    def update_state_after_alloc(self, request: Any, blocks: Any, num_external_tokens: int) -> None:
        if num_external_tokens:
            params = request.kv_transfer_params
            params["do_remote_prefill"] = False
            failing = blocks.get_block_ids()[0][-1:] if params.get("fail") else []
            self._new[request.request_id] = params.get("pull_ms", 100) / 1e3, failing

    def build_connector_meta(self, scheduler_output: Any) -> Pulls:
        new, self._new = self._new, {}
        return Pulls(new)

    def request_finished(self, request: Any, block_ids: Any) -> tuple[bool, dict[str, bool] | None]:
        prefilled = (request.kv_transfer_params or {}).get("do_remote_decode")
        return False, {"do_remote_prefill": True} if prefilled else None

    # In the worker.

    def start_load_kv(self, forward_context: Any, **kwargs: Any) -> None:
        for request_id, (seconds, failing) in self._get_connector_metadata().new.items():
            self._running[request_id] = time.monotonic() + seconds, failing

    def get_finished(self, finished_req_ids: set[str]) -> tuple[None, set[str] | None]:
        done = {request_id for request_id, (due, _) in self._running.items() if due <= time.monotonic()}
        for request_id in done:
            self._failed_blocks.update(self._running.pop(request_id)[1])
        return None, done or None

    def get_block_ids_with_load_errors(self) -> set[int]:
        failed, self._failed_blocks = self._failed_blocks, set()
        return failed

    def _do_nothing(self, *args: Any, **kwargs: Any) -> None:
        pass

    wait_for_layer_load = save_kv_layer = wait_for_save = _do_nothing

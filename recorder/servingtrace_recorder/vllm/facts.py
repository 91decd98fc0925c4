"""What is read from vLLM's configuration and its requests."""

from __future__ import annotations

import multiprocessing
import sys
from typing import Any

from .. import headers
from ..stream import Origin, setting, settings_of

# Each setting's flag, and where the scheduler has it. Only these are recorded: others hold paths and credentials.
_SETTINGS = {
    "max-num-seqs": "scheduler_config.max_num_seqs",
    "max-num-batched-tokens": "scheduler_config.max_num_batched_tokens",
    "long-prefill-token-threshold": "scheduler_config.long_prefill_token_threshold",
    "enable-chunked-prefill": "scheduler_config.enable_chunked_prefill",
    "async-scheduling": "scheduler_config.async_scheduling",
    "scheduling-policy": "scheduler_config.policy",
    "scheduler-reserve-full-isl": "scheduler_config.scheduler_reserve_full_isl",
    "watermark": "scheduler_config.watermark",
    "max-model-len": "model_config.max_model_len",
    "enforce-eager": "model_config.enforce_eager",
    "quantization": "model_config.quantization",
    "block-size": "cache_config.block_size",
    # The count that the engine has, whether or not the flag was given.
    "num-gpu-blocks-override": "cache_config.num_gpu_blocks",
    "enable-prefix-caching": "cache_config.enable_prefix_caching",
    "gpu-memory-utilization": "cache_config.gpu_memory_utilization",
    "kv-cache-dtype": "cache_config.cache_dtype",
    "max-cudagraph-capture-size": "compilation_config.max_cudagraph_capture_size",
    "tensor-parallel-size": "parallel_config.tensor_parallel_size",
    "pipeline-parallel-size": "parallel_config.pipeline_parallel_size",
    "distributed-executor-backend": "parallel_config.distributed_executor_backend",
    "max-loras": "lora_config.max_loras",
    "speculative-config.method": "speculative_config.method",
    "speculative-config.num_speculative_tokens": "speculative_config.num_speculative_tokens",
    "kv-transfer-config.kv_connector": "kv_transfer_config.kv_connector",
    "kv-transfer-config.kv_role": "kv_transfer_config.kv_role",
}
_SIDES_BY_ROLE = {"kv_producer": "prefill", "kv_consumer": "decode"}


def origin(config: Any = None) -> Origin:
    """A front end has no configuration to give."""
    version = str(getattr(sys.modules.get("vllm"), "__version__", ""))
    if config is None:
        return Origin("vllm", version)
    return Origin("vllm", version, _rank(config.parallel_config), settings_of(config, _SETTINGS))


def _rank(config: Any) -> int | None:
    if config.data_parallel_size > 1:
        return int(config.data_parallel_rank)
    # Where ranks run independently, newer versions reset the size and the rank, and keep an index.
    # Only its process's name tells the first of them from an engine that has no others.
    index: int | None = getattr(config, "data_parallel_index", None)
    return index if index or "_DP" in multiprocessing.current_process().name else None


def side_of_server(config: Any) -> str | None:
    return _SIDES_BY_ROLE.get(setting(config, "kv_transfer_config.kv_role"))


def side(request: Any) -> str | None:
    """Returns which half of a disaggregated call a request says that it is."""
    params = getattr(request, "kv_transfer_params", None)
    if not isinstance(params, dict):  # It is a client's value.
        return None
    if params.get("do_remote_decode"):
        return "prefill"
    return "decode" if params.get("do_remote_prefill") else None


def arrival(request: Any) -> int:
    return int(request.arrival_time * 1e9)


def traceparent(request: Any) -> str | None:
    """vLLM passes the header on only if its own tracing is on, or if a program gave it."""
    trace_headers = getattr(request, "trace_headers", None)
    return headers.traceparent(trace_headers.get("traceparent")) if trace_headers else None

"""What is read from SGLang's configuration and its requests."""

from __future__ import annotations

import sys
from typing import Any, Optional

from ..stream import Origin, settings_of

# How a request ended, as the scheduler tells the front end.
Finish = Optional[dict[str, Any]]

# Each setting's flag, and where the scheduler has it. Only these are recorded: others hold paths and credentials.
_SETTINGS = {
    "max-running-requests": "max_running_requests",
    "max-total-tokens": "max_total_num_tokens",
    "max-prefill-tokens": "max_prefill_tokens",
    "max-queued-requests": "max_queued_requests",
    "prefill-max-requests": "server_args.prefill_max_requests",
    "enable-mixed-chunk": "is_mixed_chunk",
    "schedule-policy": "schedule_policy",
    "schedule-conservativeness": "server_args.schedule_conservativeness",
    "enable-priority-scheduling": "enable_priority_scheduling",
    "context-length": "model_config.context_len",
    "quantization": "model_config.quantization",
    "page-size": "page_size",
    "disable-radix-cache": "tree_cache.disable",
    "enable-hierarchical-cache": "enable_hierarchical_cache",
    "mem-fraction-static": "server_args.mem_fraction_static",
    "kv-cache-dtype": "server_args.kv_cache_dtype",
    "tp-size": "ps.tp_size",
    "pp-size": "ps.pp_size",
    "dp-size": "server_args.dp_size",
    "enable-dp-attention": "server_args.enable_dp_attention",
    "speculative-algorithm": "server_args.speculative_algorithm",
    "speculative-num-draft-tokens": "server_args.speculative_num_draft_tokens",
}


def origin(scheduler: Any = None) -> Origin:
    """A front end has no settings to give."""
    version = str(getattr(sys.modules.get("sglang"), "__version__", ""))
    if scheduler is None:
        return Origin("sglang", version)
    settings = settings_of(scheduler, _SETTINGS)
    settings["chunked-prefill-size"] = scheduler.chunked_prefill_size or -1
    settings["disable-overlap-schedule"] = not scheduler.enable_overlap
    if role := side(scheduler):
        settings["disaggregation-mode"] = role
    return Origin("sglang", version, scheduler.ps.dp_rank, settings)


def leads_its_ranks(scheduler: Any) -> bool:
    """Every parallel rank runs a copy of the scheduler. This is the copy that answers the front end."""
    ranks = scheduler.ps
    return not (ranks.attn_tp_rank or ranks.attn_cp_rank or ranks.pp_rank)


def side(part: Any) -> str | None:
    """Returns which half of disaggregated calls a scheduler or a front end serves."""
    mode: str = part.disaggregation_mode.value
    return mode if mode in ("prefill", "decode") else None


def call_of_halves(request: Any) -> str | None:
    """The halves of a disaggregated call have different ids. The router gives both one random room."""
    room = getattr(request, "bootstrap_room", None)
    return f"room-{room}" if room else None


def name(rid: str) -> str:
    """A client can choose an empty id, which no line can hold."""
    return rid or "-"


def is_health_check(rid: str) -> bool:
    return rid.startswith("HEALTH_CHECK")


def reason(finish: Finish) -> str:
    """Returns `stop`, `length`, `abort` or `error`. Only an abort that is the server's doing has a status."""
    if finish is None:
        return "abort"
    return "error" if finish["type"] == "abort" and finish.get("status_code") else str(finish["type"])


def prompt_length(request: Any) -> int:
    """The scheduler cuts a prompt that it refuses to one token, and runs that to make the answer."""
    return len(request.origin_input_ids_unpadded if request.to_finish else request.origin_input_ids)


def context_length(request: Any) -> int:
    return len(request.origin_input_ids) + len(request.output_ids)


def output_length(request: Any) -> int:
    """Leaves out the tokens that were sampled past its end."""
    sampled, end = len(request.output_ids), request.finished_len
    return sampled if end is None or sampled <= end else int(end)


def options(request: Any) -> dict[str, Any]:
    """Returns what the client asked for, as a queued line has it."""
    asked = {"max_tokens": request.sampling_params.max_new_tokens}
    if request.return_logprob:
        asked["logprobs"] = request.logprob.top_logprobs_num
        if 0 <= request.logprob_start_len < len(request.origin_input_ids):
            asked["prompt_logprobs"] = asked["logprobs"]
    if request.priority:
        asked["priority"] = request.priority
    return asked

"""How the offline engine and the server's route ask the workers."""

import secrets
from collections.abc import Sequence
from typing import Any

from dflash2.settings import Settings

WORKER_EXTENSION = "tracing.engines.vllm.worker.Tap"
MIDDLEWARE = "tracing.engines.vllm.route.TraceRoute"
ROUTE = "/v1/dflash2-lens"  # under /v1, which is what the server's API key guards
DRAIN_SECONDS, DEFAULT_SEQUENCES = 0.1, 32
BUSY = "Too many requests are being traced at once. Try again in a moment."


def request_id() -> str:
    return f"dflash2-lens-{secrets.token_hex(16)}"  # worker.ID_LENGTH characters


def recorder_reply(replies: Sequence[Any]) -> Any:
    """Of every rank's reply, that of the one that records."""
    return next((reply for reply in replies if reply is not None), None)


def sampling_params(settings: Settings, room: int, stop_ids: Sequence[int] = ()) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams

    return SamplingParams(
        temperature=settings.temperature,
        top_p=settings.top_p,
        top_k=settings.top_k,
        seed=settings.seed,
        max_tokens=min(settings.max_new_tokens, room),
        stop_token_ids=list(stop_ids),
        detokenize=False,
        output_kind=RequestOutputKind.DELTA,
    )


def news(output: Any) -> dict[str, Any]:
    """The part of a `RequestOutput` that the assembly needs."""
    own = output.outputs[0]
    reason = own.finish_reason and str(own.finish_reason)
    return {"tokens": list(own.token_ids), "finish": reason, "cached": output.num_cached_tokens}

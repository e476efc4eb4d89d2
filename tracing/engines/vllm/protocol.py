"""How the offline engine and the server's route ask the workers."""

import secrets
from collections.abc import Sequence
from typing import Any

from dflash2.advice import Advice, Drop, Use
from dflash2.errors import UserError
from dflash2.settings import SAMPLING, Settings
from tracing.format.trace import Run

WORKER_EXTENSION = "tracing.engines.vllm.worker.Tap"
MIDDLEWARE = "tracing.engines.vllm.route.TraceRoute"
ROUTE = "/v1/dflash2-lens"  # under /v1, which is what the server's API key guards
DRAIN_SECONDS = 0.1  # between two collections of a request's events from the worker
DEFAULT_SEQUENCES = 32  # requests at a time, in a vLLM that this program starts
NO_ROUTE = (
    "The server has no tracing route. Start it with --worker-extension-cls "
    f"{WORKER_EXTENSION} --middleware {MIDDLEWARE}. Or leave it as it is, and collect a log to "
    "replay with `dflash2-lens trace --server URL`."
)
BUSY = "Too many requests are being traced at once. Try again in a moment."


def request_id() -> str:
    """A new id for a traced request, which nobody else can guess."""
    return f"dflash2-lens-{secrets.token_hex(16)}"  # worker.ID_LENGTH characters


def recorder_reply(replies: Sequence[Any]) -> Any:
    """The reply of the one rank that records, from the replies of all ranks."""
    return next((reply for reply in replies if reply is not None), None)


def sampling_arguments(settings: Settings) -> dict[str, Any]:
    """The sampling settings under vLLM's names.

    An option that vLLM lacks is refused unless it has its default.
    """
    for name, option in SAMPLING.items():
        if not option.vllm and getattr(settings, name) != option.default:
            raise UserError(f"vLLM has no {name}. Drop it, or use the transformers engine.")
    arguments = {
        option.vllm: getattr(settings, name) for name, option in SAMPLING.items() if option.vllm
    }
    return arguments | {"stop": list(settings.stop)}


def unsupported(run: Run, settings: Settings) -> dict[str, str]:
    """The sampling options in `settings` that this engine cannot honour, with the reasons."""
    if run.drafter and settings.min_p and settings.temperature > 0:
        return {"min_p": "vLLM refuses min_p while it drafts"}
    return {}


def watch_arguments(settings: Settings) -> tuple[bool, dict[str, Any] | None]:
    """The arguments `greedy` and `unpenalized` of the worker's `lens_watch`."""
    greedy = settings.temperature == 0
    if not settings.penalizes:
        return greedy, None
    names = ("temperature", "top_p", "top_k", "min_p")
    return greedy, {name: getattr(settings, name) for name in names}


def sampling_params(settings: Settings, room: int, stop_ids: Sequence[int] = ()) -> Any:
    """vLLM's `SamplingParams` for an answer of at most `room` tokens."""
    from vllm.sampling_params import RequestOutputKind, SamplingParams

    return SamplingParams(
        **sampling_arguments(settings) | {"max_tokens": min(settings.max_new_tokens, room)},
        stop_token_ids=list(stop_ids),
        detokenize=bool(settings.stop),
        output_kind=RequestOutputKind.DELTA,
    )


def check_drafting(run: Run, settings: Settings) -> None:
    """Refuse a request that asks a server to draft otherwise than it was started to."""
    check_fixed_choices(run, settings)
    if settings.block_size not in (None, run.block_size):
        raise UserError(
            Advice(f"The server drafts {run.slots} tokens a step. ", Drop("block_size"), ".")
        )
    greedy_drafts = settings.temperature > 0 and not settings.samples_drafts
    if greedy_drafts and run.drafter and run.draft_sampling != "greedy":
        raise UserError(Advice("The server samples its drafts. ", Drop("draft_sampling"), "."))


def check_fixed_choices(run: Run, settings: Settings) -> None:
    """Refuse ways of drafting that no vLLM offers: without the selector, or verifying fewer."""
    if not settings.selector and run.selector:
        raise UserError(
            Advice(
                "vLLM cannot turn the selector off. Replay its trace with ",
                Use("selector", False),
                ".",
            )
        )
    if run.drafter and (settings.verify or run.slots) < run.slots:
        raise UserError(
            Advice(
                "vLLM verifies every draft. ", Drop("verify"), ", or use the transformers engine."
            )
        )


def news(output: Any) -> dict[str, Any]:
    """The part of a `RequestOutput` that the assembly needs."""
    completion = output.outputs[0]
    reason = completion.finish_reason
    return {
        "tokens": list(completion.token_ids),
        "finish": None if reason is None else str(reason),
        "cached": output.num_cached_tokens,
    }

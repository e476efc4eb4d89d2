"""How the offline engine and the server's route ask the workers."""

import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from dflash2.advice import Advice, Drop, Use
from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.settings import SAMPLING, Settings
from tracing.engines.vllm.draft_options import LOWEST_TEMPERATURE, TEMPERATURE_SCALE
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
_FIRST_WITH_MIN_P = (0, 35)  # the versions before it refuse min-p if they have a drafter
_FIRST_WITH_TEMPERATURE_SCALE = (0, 36)


def major_and_minor(version: str) -> tuple[int, ...]:
    """The first two numbers of a version such as 0.35.0+cpu."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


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
            raise UserError(
                Advice("vLLM has no ", Use(name), ". Drop it, or use the transformers engine.")
            )
    arguments = {
        option.vllm: getattr(settings, name) for name, option in SAMPLING.items() if option.vllm
    }
    return arguments | {"stop": list(settings.stop)}


def unsupported(run: Run, settings: Settings) -> dict[str, str]:
    """The sampling options in `settings` that this engine cannot honour, with the reasons."""
    return unsupported_with_drafter(_version_of(run), settings) if run.drafter else {}


def unsupported_with_drafter(version: tuple[int, ...], settings: Settings) -> dict[str, str]:
    """The sampling options that this version of vLLM cannot honour while it drafts."""
    if version < _FIRST_WITH_MIN_P and settings.min_p and settings.temperature > 0:
        return {"min_p": "Before version 0.35, vLLM refuses min_p while it drafts"}
    return {}


def refuse(reasons: Mapping[str, str]) -> None:
    """Raise an error for the first of the options that an engine cannot honour, if there is one."""
    for name, reason in reasons.items():
        raise UserError(
            Advice(f"{reason}. ", Drop(name), ", or use ", Use("engine", "transformers"), ".")
        )


def _version_of(run: Run) -> tuple[int, ...]:
    """The version of the vLLM that runs the models, which may be a server's."""
    return major_and_minor(run.versions.get("vllm", ""))


def watch_arguments(settings: Settings) -> tuple[bool, dict[str, Any] | None]:
    """The arguments `greedy` and `unpenalized` of the worker's `lens_watch`."""
    greedy = settings.temperature == 0
    if not settings.penalizes:
        return greedy, None
    unpenalized = {name: getattr(settings, name) for name in ("top_p", "top_k", "min_p")}
    unpenalized["temperature"] = 0.0 if greedy else max(settings.temperature, LOWEST_TEMPERATURE)
    return greedy, unpenalized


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
            Advice(
                f"The server drafts {counted(run.slots, 'token')} a step. ", Drop("block_size"), "."
            )
        )
    greedy_drafts = settings.temperature > 0 and not settings.samples_drafts
    if greedy_drafts and run.drafter and run.draft_sampling != "greedy":
        raise UserError(Advice("The server samples its drafts. ", Drop("draft_sampling"), "."))


def check_q_is_known(run: Run, settings: Settings) -> None:
    """Refuse sampled drafts from a server whose tap is too old to say how they are drawn."""
    has_q = settings.temperature > 0 and run.draft_sampling != "greedy" and "q" not in run.missing
    may_scale = _version_of(run) >= _FIRST_WITH_TEMPERATURE_SCALE
    if run.has_weights and has_q and may_scale and TEMPERATURE_SCALE not in run.engine_args:
        raise UserError(
            Advice(
                f"The server's DFlash2 Lens is too old to report {TEMPERATURE_SCALE}, so the "
                "drafts' probabilities are unknown. Upgrade it there, or trace with ",
                Use("temperature", 0),
                ".",
            )
        )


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

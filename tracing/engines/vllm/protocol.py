"""How the offline engine and the server's route ask the workers, and describe the run."""

import secrets
from collections.abc import Sequence
from typing import Any

from dflash2 import hub
from dflash2.assumptions import read_checkpoint
from dflash2.errors import UserError
from dflash2.model_files import resolved_revision, weights_hash
from dflash2.settings import Settings
from tracing.engines.provenance import describe_run, versions
from tracing.engines.steps import LATTICE_FIELDS, TARGET_FIELDS
from tracing.format.trace import Run

WORKER_EXTENSION = "tracing.engines.vllm.worker.Tap"
MIDDLEWARE = "tracing.engines.vllm.route.TraceRoute"
ROUTE = "/v1/dflash2-lens"  # under /v1, which is what the server's API key guards
DRAIN_SECONDS = 0.1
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


def describe(replies: Sequence[Any]) -> tuple[Run, int]:
    """The engine's part of a `Run`, and its context limit, from `lens_describe`."""
    refusals = [reply["refusal"] for reply in replies if reply and "refusal" in reply]
    if refusals:
        raise UserError(
            f"{refusals[0]} Tracing is tested with 0.28.0 and 0.35.0; see docs/vllm.md."
        )
    if (info := recorder_reply(replies)) is None:
        raise UserError(
            "vLLM is on its V1 model runner, which has no taps. Set VLLM_USE_V2_MODEL_RUNNER=1."
        )
    checkpoint, config, drafter, fields = None, None, info.get("drafter"), {}
    missing = ["timings", *([] if info["sees_target"] and drafter else TARGET_FIELDS)]
    if drafter:
        folder = hub.locate(drafter["name"], drafter["revision"], hub.DRAFTER_FILES)
        checkpoint = read_checkpoint(folder)
        config = checkpoint.config
        drafter |= {"hash": weights_hash(folder), "revision": resolved_revision(folder)}
        fields = {key: info[key] for key in ("slots", "draft_sampling")}
        if info["method"] != "dflash2":
            missing += [*(name for name in LATTICE_FIELDS if name != "picks"), "p", "logprobs"]
            missing += ["confidence"] * config.enable_confidence_head
    run = describe_run(
        Settings(),
        config,
        checkpoint,
        info["engine_args"],
        engine="vllm",
        target=info["target"],
        drafter=drafter,
        dtype=info["target"]["dtype"],
        device=info["device"],
        missing=list(dict.fromkeys(missing)),
        versions=versions() | {"vllm": info["vllm"]},
        **fields,
    )
    if config and config.method == "dflash2" and info["method"] != "dflash2":
        run.selector = False
    if info.get("is_neox_style") is False:  # some versions copy the layout from the target
        run.drafter_settings["is_neox_style"], run.checkpoint_settings["is_neox_style"] = (
            False,
            True,
        )
    return run, info["context"]

"""Loading a trace's target again as it was loaded, and saying where that cannot be done."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from dflash2.advice import Advice, Use
from dflash2.loading.bitsandbytes_settings import settings_among

if TYPE_CHECKING:
    from tracing.format.trace import Run

QUANTIZATION_ARGUMENT = "quantization_config"  # among the engine's arguments


def chooses_quantization(changes: Mapping[str, Any]) -> bool:
    """Whether these options say how to quantise the target."""
    engine_args = changes.get("engine_args") or {}
    return changes.get("quantize") is not None or QUANTIZATION_ARGUMENT in engine_args


def quantization_of(run: "Run", changes: Mapping[str, Any]) -> dict[str, Any]:
    """The options that quantise the target as in this run; none if `changes` choose for it."""
    if chooses_quantization(changes) or run.target.quantize == "none":
        return {}
    options: dict[str, Any] = {"quantize": run.target.quantize}
    if settings := settings_among(run.engine_args):
        engine_args = changes.get("engine_args") or {}
        options["engine_args"] = {QUANTIZATION_ARGUMENT: settings, **engine_args}
    return options


def lacking_engine_args(run: "Run", changes: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that the transformers engine had in this run, and will not have again."""
    if run.engine != "transformers":
        return {}
    settled = set(changes.get("engine_args") or {})
    if chooses_quantization(changes) or settings_among(run.engine_args):
        settled.add(QUANTIZATION_ARGUMENT)
    return {key: value for key, value in run.engine_args.items() if key not in settled}


def made_with(engine_args: Mapping[str, Any]) -> Advice:
    """Say that a trace had these engine arguments, and how to have them again."""
    return Advice(
        "The trace was made with ",
        Use("engine_args", dict(engine_args)),
        ". A trace does not pass that on, so give it again to load the target in the same way.",
    )


def loading_notices(runs: Iterable["Run"], changes: Mapping[str, Any]) -> list[str]:
    """A notice of each way in which these runs' targets are not loaded here as they were."""
    notices: list[str] = []
    for run in runs:
        if lacking := lacking_engine_args(run, changes):
            notices.append(made_with(lacking))
        if run.engine == "vllm" and run.target.quantization and not chooses_quantization(changes):
            notices.append(
                f"vLLM ran the target quantised ({run.target.quantization}). Here Transformers "
                "loads its checkpoint as it is stored, so the figures may differ."
            )
    return list(dict.fromkeys(notices))

"""What every engine says about a run in the same way."""

import re
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Any

from dflash2.settings import Settings
from tracing.format.trace import Run, Sampling

if TYPE_CHECKING:
    from dflash2.loading.assumptions import Checkpoint
    from dflash2.model.config import DrafterConfig

# Transformers uses these by itself once they are installed.
KERNEL_PACKAGES = ("flash-linear-attention", "causal-conv1d", "mamba-ssm", "flash-attn")
_SECRET = re.compile(r"(^|_)(token|key|secret|password)$", re.I)


@cache
def versions(*packages: str) -> dict[str, str]:
    """The installed versions of this program, PyTorch, Transformers and `packages`."""
    installed = {}
    for name in ("dflash2-lens", "torch", "transformers", *packages):
        try:
            installed[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return installed


def describe_run(
    settings: Settings,
    in_force: "DrafterConfig | None",
    checkpoint: "Checkpoint | None",
    engine_args: dict[str, Any],
    **fields: Any,
) -> Run:
    """The `Run` of a trace. `fields` are the engine's own, and replace those worked out here.

    `in_force` is a block drafter's config after any overrides, and `checkpoint` is how it came.
    """
    used = in_force.model_dump(mode="json") if in_force else {}
    stored = checkpoint.config.model_dump(mode="json") if checkpoint else {}
    if in_force and checkpoint:
        # A dump leaves some keys out at their defaults. Both must have one, for it to be compared.
        for key in sorted(used.keys() ^ stored.keys()):
            used[key] = getattr(in_force, key)
            stored[key] = getattr(checkpoint.config, key)
    has_scores = bool(in_force and (in_force.method == "dflash2" or in_force.markov_rank))
    common = {
        "method": in_force.method if in_force else "plain",
        "selector": has_scores and settings.selector,
        "draft_sampling": settings.draft_sampling,
        "slots": in_force.slots(settings.block_size) if in_force else 0,
        "verify": settings.verify if fields.get("drafter") else None,
        "drafter_settings": used,
        "checkpoint_settings": {key: value for key, value in stored.items() if used[key] != value},
        "assumed_settings": checkpoint.assumed if checkpoint else None,
        "engine_args": without_secrets(engine_args),
        "seed": settings.seed,
        "sampling": sampling_of(settings),
    }
    # A copy, so that a change to the trace cannot reach the records that the engine keeps.
    return Run.model_validate(common | fields).model_copy(deep=True)


def without_secrets(engine_args: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in engine_args.items() if not _SECRET.search(key)}


def sampling_of(settings: Settings) -> Sampling:
    """The sampling settings, as a trace stores them."""
    return Sampling(**{name: getattr(settings, name) for name in Sampling.model_fields})

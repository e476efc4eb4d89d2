"""What the transformers engine settles from configs alone: if the models can run, and where."""

from dataclasses import replace
from typing import Any

import torch

from dflash2.advice import Advice, Drop, Use, with_values
from dflash2.errors import BadOption, DoesNotFit, Misfit, UserError
from dflash2.loading.assumptions import Checkpoint, read_checkpoint
from dflash2.loading.bitsandbytes_settings import PRESETS
from dflash2.loading.compatibility import check_pair
from dflash2.loading.footprints import stored_drafter_bytes
from dflash2.loading.memory_plan import DrafterSizes, Needs, PairSizes, Plan
from dflash2.loading.placement import TooLarge, gigabytes
from dflash2.loading.quantization import missing_package_note
from dflash2.loading.target_loader import TargetLoader, target_files
from dflash2.loading.working_memory import cache_sizes, drafter_cache_sizes
from dflash2.model.config import DrafterConfig
from dflash2.model.devices import pick_device, pick_dtype
from dflash2.proposers import proposer_class
from dflash2.proposers.interface import DEFAULT_BLOCK_SIZE, Proposer
from tracing.engines.ablated_proposer import check_ablation
from tracing.engines.downloads import download_drafter, download_target
from tracing.engines.interface import Progress, silent
from tracing.engines.small_drafter import draft_model_folder
from tracing.request.models import MTP, Models

_ENGINE_ARGUMENTS = ("copy_and_replay", "pack_weights")  # other `engine_args` go to the loader


def target_loader(models: Models, progress: Progress) -> TargetLoader:
    """The target's loader. Only small files are downloaded."""
    device = pick_device(models.device)
    trusted = models.trust_remote_code
    folder = download_target(models, target_files(trusted), progress)
    arguments = {
        key: value for key, value in models.engine_args.items() if key not in _ENGINE_ARGUMENTS
    }
    dtype = pick_dtype(models.dtype, device)
    return TargetLoader(
        folder,
        device,
        dtype,
        trusted,
        models.allow_pickle,
        models.hub_kernels,
        arguments,
        models.quantize,
    )


def plan_loading(models: Models, progress: Progress) -> tuple[TargetLoader, Plan]:
    """The target's loader and the plan of memory. A pair that does not fit is refused."""
    loader = target_loader(models, progress)
    sizes = _pair_sizes(models, loader)
    try:
        return loader, _plan(models, sizes)
    except TooLarge as error:
        raise _refusal(models, loader, sizes, error.room) from None


def _pair_sizes(models: Models, loader: TargetLoader) -> PairSizes:
    drafter = drafter_sizes(models, loader.config, loader.device)
    return PairSizes(loader.footprint, loader.config, loader.dtype, drafter)


def _plan(models: Models, sizes: PairSizes) -> Plan:
    return sizes.plan(
        pick_device(models.device),
        any_gpu=models.device == "auto",
        device_map=models.engine_args.get("device_map"),
        max_memory=models.engine_args.get("max_memory"),
    )


def _refusal(models: Models, loader: TargetLoader, sizes: PairSizes, room: str) -> DoesNotFit:
    """The refusal of a pair that is too large, with the options under which it would fit."""
    least = sizes.choices(loader.device)[-1]
    need = (
        f"need at least {gigabytes(least.total)} GB, of which {gigabytes(least.weights)} GB are "
        f"weights, but {room}"
    )
    message = Advice(f"The models {need}.")
    if loader.footprint.expanded:
        message += Advice(
            " The target is quantised, but here it would be expanded to full precision; FP8 stays "
            "small only with ",
            Use("hub_kernels", True),
            ", on a GPU of compute capability 8.9 or more.",
        )
    fitting = _fitting_changes(models, loader)
    if not fitting:
        message += Advice(
            " They would not fit at a lower precision either. Use a smaller target, or more "
            "memory. ",
            Use("engine_args", {"device_map": "auto"}),
            " offloads what does not fit, which is slow.",
        )
        return DoesNotFit(message, need, changes={})
    for place, (changes, needs) in enumerate(fitting):
        message += " They would fit with " if place == 0 else ", or with "
        message += (
            with_values(changes) + f" ({gigabytes(needs.total)} GB for {needs.tokens:,} tokens)"
        )
    first_changes, _ = fitting[0]
    note = missing_package_note() if "quantize" in first_changes else ""
    return DoesNotFit(message + "." + note, need, first_changes)


def _fitting_changes(models: Models, loader: TargetLoader) -> list[tuple[dict[str, str], Needs]]:
    """The changes of options under which a pair would fit, the best first, each with its needs.

    4 bits come before 8, since they leave decoding exact. Their sizes are worked out, so that the
    advice needs no bitsandbytes.
    """
    halved = {}
    for name in ("dtype", "drafter_dtype"):
        chosen = getattr(models, name)
        if chosen and pick_dtype(chosen, loader.device) == torch.float32:
            halved[name] = "bfloat16"
    if models.drafter_dtype == models.dtype:  # the drafter only follows the target
        halved.pop("drafter_dtype", None)
        models = replace(models, drafter_dtype=None)
    models = replace(models, **halved)  # type: ignore[arg-type]
    if halved:
        sizes = _pair_sizes(models, target_loader(models, silent))
        if needs := _needs_if_it_fits(models, sizes):
            return [(halved, needs)]

    as_stored = replace(models, quantize="none")
    loader = target_loader(as_stored, silent)
    if loader.quantization is not None:
        return []
    sizes = _pair_sizes(as_stored, loader)
    fitting = []
    for quantize, settings in PRESETS.items():
        smaller = replace(sizes, footprint=sizes.footprint.quantized(settings, sizes.dtype))
        if needs := _needs_if_it_fits(models, smaller):
            fitting.append((halved | {"quantize": quantize}, needs))
    return fitting


def _needs_if_it_fits(models: Models, sizes: PairSizes) -> Needs | None:
    try:
        return _plan(models, sizes).needs
    except TooLarge:
        return None


def drafter_sizes(models: Models, target_config: Any, device: torch.device) -> DrafterSizes:
    """What the drafter of `models` adds to the memory."""
    _, config = drafter_configs(models, target_config)
    source = models.drafter_source
    if source is None:
        drafts = models.weightless or models.own_method
        return DrafterSizes(verify_width=DEFAULT_BLOCK_SIZE if drafts else 1)
    dtype = pick_dtype(models.drafter_dtype or models.dtype, device, "drafter_dtype")
    folder = download_drafter(models)
    if config is None:  # a small language model
        loader = TargetLoader(folder, device, dtype)
        cache = cache_sizes(loader.config, dtype)
        return DrafterSizes(loader.footprint.total, cache, DEFAULT_BLOCK_SIZE)
    weights = stored_drafter_bytes(source, folder, config, dtype)
    return DrafterSizes(weights, drafter_cache_sizes(config, dtype), config.slots() + 1)


def drafter_configs(
    models: Models, target_config: Any
) -> tuple[Checkpoint | None, DrafterConfig | None]:
    """A block drafter's checkpoint and its config after the overrides; None for other kinds.

    A drafter of any kind is refused here if it cannot run as asked.
    """
    if models.drafter == MTP:
        raise UserError(
            Advice("Only vLLM runs a target's MTP head. Use ", Use("engine", "vllm"), ".")
        )
    if models.drafter_source is None:
        check_ablation(models.ablate, None)
        if models.weightless:
            weightless_proposer(models)  # raises an error for a wrong setting
        elif models.own_method:
            _refuse_checkpoint_options(models)
        elif models.overrides:
            raise UserError(
                Advice(
                    "Plain decoding has no drafter settings to override. ", Drop("overrides"), "."
                )
            )
        return None, None
    if draft_model_folder(models):
        check_ablation(models.ablate, None)
        return None, None
    folder = download_drafter(models)
    checkpoint = read_checkpoint(folder)
    in_force = checkpoint.config.overridden(models.overrides)
    try:
        check_pair(in_force, target_config)
    except Misfit as misfit:
        check_pair(checkpoint.config, target_config)  # if this passes, the overrides are at fault
        problem = f"With this change the drafter does not fit the target: {misfit.difference}."
        raise BadOption("overrides", problem) from None
    check_ablation(models.ablate, in_force)
    return checkpoint.confirmed(models.overrides), in_force


def _refuse_checkpoint_options(models: Models) -> None:
    """Refuse the options that an own method would ignore."""
    problem = "Your own method loads any drafter itself, so this would change nothing."
    if models.drafter_revision:
        raise BadOption("drafter_revision", problem)
    if models.drafter_dtype not in (None, models.dtype):
        raise BadOption("drafter_dtype", problem)


def weightless_proposer(models: Models) -> Proposer:
    return proposer_class(models.drafter).configured(models.overrides)

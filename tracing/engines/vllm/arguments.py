"""The arguments for `vllm.LLM`, and all that can be refused before the weights are fetched."""

import json
import os
from collections.abc import Mapping
from importlib import metadata, util
from pathlib import Path
from typing import Any

import torch
from transformers import CONFIG_MAPPING

from dflash2.advice import Advice, Drop, Use
from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.loading.assumptions import Checkpoint
from dflash2.loading.compatibility import check_shapes
from dflash2.loading.config_keys import DSPARK_PREFIXED
from dflash2.loading.layouts import (
    Sections,
    is_drafter,
    is_language_model,
    read_config,
    stated_drafts,
    write_config,
)
from dflash2.loading.model_files import INDEX, read_json
from dflash2.loading.target_loader import load_target_config, refuse_drafter_as_target
from dflash2.model.config import IMPLIED, slot_count
from dflash2.model.devices import long_dtype_name
from dflash2.proposers.draft_model import DraftModel
from dflash2.proposers.ngram import NgramLookup
from dflash2.settings import Settings
from tracing.engines.vllm.protocol import DEFAULT_SEQUENCES, major_and_minor
from tracing.request.models import MTP, Models

# vLLM's own defaults, 1,024 sequences of the model's whole context, do not start Qwen3.8-27B with
# a drafter on an 80 GB card. A length of -1 is the longest context that the memory holds.
DEFAULTS = {"max_num_seqs": DEFAULT_SEQUENCES, "max_model_len": -1, "language_model_only": True}
_MTP_BLOCK = 4  # the default block size, since a head's config gives none
# Keys of a drafter's config that could contradict those which `write_config` writes.
_STALE_KEYS = (
    *("rope_theta", "rope_scaling", "is_causal", "target_layer_ids", "dspark_config"),
    *("rope_is_neox_style", *IMPLIED, *DSPARK_PREFIXED),
)


def vllm_version() -> tuple[int, ...]:
    """The installed vLLM's major and minor version."""
    return major_and_minor(metadata.version("vllm"))


def check_usable(models: Models) -> None:
    """Refuse if vLLM cannot run here, or cannot place the models as asked."""
    instead = Advice(
        "or name a running server with ",
        Use("server"),
        ", or use ",
        Use("engine", "transformers"),
        ".",
    )
    if util.find_spec("vllm") is None:
        raise UserError(
            'vLLM is not installed. Run pip install ".[vllm]" in the checkout, ' + instead
        )
    # A build for another platform than CUDA has a version such as 0.35.0+cpu.
    other_platform = os.environ.get("VLLM_TARGET_DEVICE") or "+" in metadata.version("vllm")
    if not torch.cuda.device_count() and not other_platform:
        raise UserError(
            "vLLM needs a GPU, and PyTorch sees none. Run it where there is one, " + instead
        )
    if models.drafter_dtype or models.device not in ("auto", "cuda", "cpu"):
        raise UserError(
            Advice(
                "vLLM places the models itself, in one precision. ",
                Drop("device", "drafter_dtype"),
                "; CUDA_VISIBLE_DEVICES chooses the GPUs.",
            )
        )


def engine_arguments(models: Models) -> dict[str, Any]:
    """The arguments for `vllm.LLM`, apart from the drafter's. The user's own come last."""
    arguments = {
        "dtype": long_dtype_name(models.dtype),
        "trust_remote_code": models.trust_remote_code,
    }
    if not models.allow_pickle:
        arguments["load_format"] = "safetensors"
    return DEFAULTS | arguments | models.engine_args


def check_target(target: Path, arguments: Mapping[str, Any]) -> None:
    """Refuse a drafter, and a target whose files alone are larger than the GPUs that it gets."""
    config = read_json(target / "config.json")
    refuse_drafter_as_target(config)
    gpus = torch.cuda.device_count()
    used = arguments.get("tensor_parallel_size", 1) * arguments.get("pipeline_parallel_size", 1)
    shrunk = any("offload" in key or "quantization" in key for key in arguments)
    if shrunk or not isinstance(used, int) or used > gpus or not (target / INDEX).exists():
        return  # the need cannot be told from the files, so vLLM is left to judge
    needed = (read_json(target / INDEX).get("metadata") or {}).get("total_size", 0)
    if "float32" in (config.get("dtype"), config.get("torch_dtype")):
        needed /= 2  # vLLM loads these in 16 bits
    total = sum(torch.cuda.get_device_properties(index).total_memory for index in range(used))
    if needed > total:
        remedy = "Choose"
        if used < gpus:
            remedy = Advice(
                "Add ", Use("engine_args", {"tensor_parallel_size": gpus}), ", or choose"
            )
        raise UserError(
            Advice(
                f"The target's weights need {needed / 1e9:.1f} GB, but vLLM would have "
                f"{total / 1e9:.1f} GB on {used} of {counted(gpus, 'GPU')}. ",
                remedy,
                " a smaller or quantised target.",
            )
        )


def drafter_arguments(
    models: Models, settings: Settings, target: Path, drafter: Path, known: Checkpoint | None
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The `speculative_config` without its model, and a replacement for the drafter's config.json.

    The replacement is None if vLLM can take the drafter's own file. `known` is None for a drafter
    that only vLLM can read.
    """
    raw = read_json(drafter / "config.json")
    given = models.engine_args.get("speculative_config", {})
    config = raw
    if known is not None:
        config, speculative = _from_known(raw, known, models, settings, target)
    elif "method" not in given and is_language_model(raw):
        speculative = _for_draft_model(models, settings)
    else:
        _check_unknown(raw, models, given)
        speculative = _from_written(Sections.of(raw), settings.block_size, given)
    if models.trust_remote_code:  # that permission is for the target, but vLLM has only one
        config = {key: value for key, value in config.items() if key != "auto_map"}
    speculative["draft_sample_method"] = settings.draft_sampling
    return speculative | given, None if config == raw else config


def built_in_arguments(models: Models, settings: Settings) -> dict[str, Any]:
    """The `speculative_config` for n-gram lookup or the target's MTP head."""
    speculative: dict[str, Any]
    if models.drafter == MTP:
        if models.overrides:
            raise UserError(Advice(Use("overrides"), " cannot change an MTP head. Drop it."))
        speculative = {
            "method": MTP,
            "draft_sample_method": settings.draft_sampling,
            "num_speculative_tokens": slot_count(settings.block_size or _MTP_BLOCK),
        }
    else:
        _check_new_enough("n-gram lookup")
        lookup = NgramLookup.configured(models.overrides)
        speculative = {
            "method": "ngram",
            "num_speculative_tokens": lookup.slots(settings.block_size),
            "prompt_lookup_min": lookup.min_ngram,
            "prompt_lookup_max": lookup.max_ngram,
        }
    return speculative | models.engine_args.get("speculative_config", {})


def _check_new_enough(method: str) -> None:
    if vllm_version() < (0, 35):
        raise UserError(
            Advice(
                f"Tracing {method} on vLLM needs version 0.35 or later. Use that, or ",
                Use("engine", "transformers"),
                ".",
            )
        )


def linked(drafter: Path, config: Mapping[str, Any], scratch: Path) -> Path:
    """Fill `scratch` with links to the drafter's files and with this config, and return it."""
    for path in drafter.iterdir():
        if path.name != "config.json":
            (scratch / path.name).symlink_to(path.resolve())
    (scratch / "config.json").write_text(json.dumps(config), encoding="utf-8")
    return scratch


def _for_draft_model(models: Models, settings: Settings) -> dict[str, Any]:
    """The `speculative_config` for a small language model."""
    _check_new_enough("a draft model")
    if models.overrides:
        raise UserError(
            Advice(
                "On vLLM, ",
                Use("overrides"),
                " cannot change a draft model. Use ",
                Use("block_size"),
                ".",
            )
        )
    block_size = settings.block_size or DraftModel.model_fields["block_size"].default
    return {"method": "draft_model", "num_speculative_tokens": slot_count(block_size)}


def _from_known(
    raw: dict[str, Any], known: Checkpoint, models: Models, settings: Settings, target: Path
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The config.json and the `speculative_config` for a drafter that this program can read."""
    in_force = known.config.overridden(models.overrides)
    old_vllm = vllm_version() == (0, 28)
    if read_json(target / "config.json").get("model_type") in CONFIG_MAPPING:
        check_shapes(in_force, load_target_config(target))
    if old_vllm and (in_force.layout, in_force.method) == ("speculators", "dflash2"):
        raise UserError(
            "vLLM 0.28 cannot read DFlash2 in the speculators layout. Use 0.35 or later."
        )
    if in_force.use_gemma_norm:
        raise UserError(
            Advice(
                "vLLM ignores the drafter's use_gemma_norm, so it would draft wrongly. Use ",
                Use("engine", "transformers"),
                ". To see what vLLM makes of this drafter, give ",
                Use("overrides", {"use_gemma_norm": False}),
                ".",
            )
        )
    # If the config lacks this key, vLLM's guess is not that of the library which wrote it.
    contested_key = "target_layer_ids" if in_force.layout == "authors" else "sample_from_anchor"
    config = raw
    # vLLM finds RoPE's other layout only under one of its two names, and in one place.
    if in_force != known.config or contested_key in known.assumed or not in_force.is_neox_style:
        config = {key: value for key, value in raw.items() if key not in _STALE_KEYS}
        config |= write_config(in_force)
    if old_vllm and (in_force.layout, in_force.method) == ("authors", "dspark"):
        config = config | {"architectures": ["Qwen3DSparkModel"]}
    method = "dspark" if in_force.method == "dspark" else "dflash"
    return config, {"method": method, "num_speculative_tokens": in_force.slots(settings.block_size)}


def _check_unknown(raw: dict[str, Any], models: Models, given: Mapping[str, Any]) -> None:
    """Refuse overrides for a drafter that only vLLM can read, and a config that is no drafter's."""
    if models.overrides:
        raise UserError(
            Advice(Use("overrides"), " cannot change a drafter that only vLLM can read. Drop it.")
        )
    if "method" not in given and not is_drafter(raw):
        read_config(raw)  # raises an error that says what is wrong with it


def _from_written(
    sections: Sections, block_size: int | None, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The `speculative_config` for a drafter that only vLLM can read, from its config's keys."""
    keys = sections.keys
    method = _written_method(sections)
    if not block_size and not stated_drafts(keys):
        block_size = keys.get("block_size")
    if block_size:
        by_default = method == "dspark" and not sections.speculators
        # The anchor's place in the block gives a draft only if the drafter samples from it.
        places_without_draft = 0 if keys.get("sample_from_anchor", by_default) else 1
        drafts = block_size - places_without_draft
    else:
        drafts = stated_drafts(keys) or given.get("num_speculative_tokens", 0)
        if not drafts:
            raise UserError(
                Advice(
                    "The drafter's config gives no block size. Choose one with ",
                    Use("block_size"),
                    ".",
                )
            )
    speculative: dict[str, Any] = {"num_speculative_tokens": drafts}
    if method:
        speculative["method"] = method
    return speculative


def _written_method(sections: Sections) -> str | None:
    """The drafting method that a config's keys point to, if any.

    vLLM itself tells some methods only by a word in the drafter's path, which a folder may lack.
    """
    names = f"{sections.architecture} {sections.keys.get('projector_type')}".lower()
    for method in ("dspark", "dflash", "eagle3"):
        if method in names:
            return method
    if sections.nested or "mask_token_id" in sections.keys:
        return "dflash"
    return None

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
from dflash2.errors import UserError
from dflash2.loading.assumptions import Checkpoint
from dflash2.loading.compatibility import check_shapes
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
from dflash2.model.config import slot_count
from dflash2.model.devices import long_dtype_name
from dflash2.proposers.draft_model import DraftModel
from dflash2.proposers.ngram import NgramLookup
from dflash2.settings import Settings
from tracing.engines.vllm.protocol import DEFAULT_SEQUENCES
from tracing.request.models import MTP, Models

# vLLM's own defaults, 1,024 sequences of the model's whole context, do not start Qwen3.8-27B with
# a drafter on an 80 GB card. A length of -1 is the longest context that the memory holds.
DEFAULTS = {"max_num_seqs": DEFAULT_SEQUENCES, "max_model_len": -1, "language_model_only": True}
_MTP_BLOCK = 4  # a head's config gives none


def vllm_version() -> tuple[int, ...]:
    return tuple(int(part) for part in metadata.version("vllm").split(".")[:2])


def check_usable(models: Models) -> None:
    instead = Advice("or use ", Use("server", "URL"), ", or ", Use("engine", "transformers"), ".")
    if util.find_spec("vllm") is None:
        raise UserError(
            'vLLM is not installed. Run pip install ".[vllm]" in the checkout, ' + instead
        )
    own_platform = os.environ.get("VLLM_TARGET_DEVICE") or "+" in metadata.version("vllm")
    if not torch.cuda.device_count() and not own_platform:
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
    """All but the drafter."""
    arguments = {
        "dtype": long_dtype_name(models.dtype),
        "trust_remote_code": models.trust_remote_code,
    }
    arguments |= {} if models.allow_pickle else {"load_format": "safetensors"}
    return DEFAULTS | arguments | models.engine_args


def check_target(target: Path, arguments: Mapping[str, Any]) -> None:
    """Refuse a drafter, and a target whose files alone are larger than the GPUs that it gets."""
    config = read_json(target / "config.json")
    refuse_drafter_as_target(config)
    here = torch.cuda.device_count()
    used = arguments.get("tensor_parallel_size", 1) * arguments.get("pipeline_parallel_size", 1)
    shrunk = any("offload" in key or "quantization" in key for key in arguments)
    if shrunk or not isinstance(used, int) or used > here or not (target / INDEX).exists():
        return
    needed = (read_json(target / INDEX).get("metadata") or {}).get("total_size", 0)
    if "float32" in (config.get("dtype"), config.get("torch_dtype")):
        needed /= 2  # vLLM loads these in 16 bits
    total = sum(torch.cuda.get_device_properties(index).total_memory for index in range(used))
    if needed > total:
        remedy = "Choose"
        if used < here:
            remedy = Advice(
                "Add ", Use("engine_args", {"tensor_parallel_size": here}), ", or choose"
            )
        raise UserError(
            Advice(
                f"The target's weights need {needed / 1e9:.1f} GB, but vLLM would have "
                f"{total / 1e9:.1f} GB on {used} of {here} GPUs. ",
                remedy,
                " a smaller or quantised target.",
            )
        )


def drafter_arguments(
    models: Models, settings: Settings, target: Path, drafter: Path, known: Checkpoint | None
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """`speculative_config` without its model, and the config.json that vLLM must see instead of
    the drafter's own, if any. `known` is None for a drafter that only vLLM can read."""
    raw, given = (
        read_json(drafter / "config.json"),
        models.engine_args.get("speculative_config", {}),
    )
    if known is None and "method" not in given and is_language_model(raw):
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
        size = settings.block_size or DraftModel.model_fields["block_size"].default
        config, found = raw, {"method": "draft_model", "num_speculative_tokens": slot_count(size)}
    elif known is None:
        if models.overrides:
            raise UserError(
                Advice(
                    Use("overrides"), " cannot change a drafter that only vLLM can read. Drop it."
                )
            )
        if "method" not in given and not is_drafter(raw):
            read_config(raw)  # which says what is wrong with it
        config, found = raw, _from_written(Sections.of(raw), settings.block_size, given)
    else:
        config, found = _from_known(raw, known, models, settings, target)
    if models.trust_remote_code:  # that permission is for the target, but vLLM has only one
        config = {key: value for key, value in config.items() if key != "auto_map"}
    found |= {"draft_sample_method": settings.draft_sampling} | given
    return found, None if config == raw else config


def built_in_arguments(models: Models, settings: Settings) -> dict[str, Any]:
    """`speculative_config` for n-gram lookup or the target's MTP head."""
    if models.drafter == MTP:
        if models.overrides:
            raise UserError(Advice(Use("overrides"), " cannot change an MTP head. Drop it."))
        found: dict[str, Any] = {"method": MTP, "draft_sample_method": settings.draft_sampling}
        found |= {"num_speculative_tokens": slot_count(settings.block_size or _MTP_BLOCK)}
    else:
        _check_new_enough("n-gram lookup")
        own = NgramLookup.configured(models.overrides)
        found = {"method": "ngram", "num_speculative_tokens": own.slots(settings.block_size)}
        found |= {"prompt_lookup_min": own.min_ngram, "prompt_lookup_max": own.max_ngram}
    return found | models.engine_args.get("speculative_config", {})


def _check_new_enough(method: str) -> None:
    if vllm_version() < (0, 35):
        raise UserError(
            Advice(
                f"Tracing {method} on vLLM needs version 0.35. Use that, or ",
                Use("engine", "transformers"),
                ".",
            )
        )


def linked(drafter: Path, config: Mapping[str, Any], scratch: Path) -> Path:
    """Links to the drafter's files, beside another config."""
    for path in drafter.iterdir():
        if path.name != "config.json":
            (scratch / path.name).symlink_to(path.resolve())
    (scratch / "config.json").write_text(json.dumps(config), encoding="utf-8")
    return scratch


def _from_known(
    raw: dict[str, Any], known: Checkpoint, models: Models, settings: Settings, target: Path
) -> tuple[dict[str, Any], dict[str, Any]]:
    in_force, old = known.config.overridden(models.overrides), vllm_version() == (0, 28)
    if read_json(target / "config.json").get("model_type") in CONFIG_MAPPING:
        check_shapes(in_force, load_target_config(target))
    if old and (in_force.layout, in_force.method) == ("speculators", "dflash2"):
        raise UserError("vLLM 0.28 cannot read DFlash2 in the speculators layout. Use 0.35.0.")
    # For these vLLM's guess is not that of the library which wrote the config.
    contested = {"target_layer_ids"} if in_force.layout == "authors" else {"sample_from_anchor"}
    if in_force != known.config or contested & known.assumed.keys():
        stale = ("rope_theta", "rope_scaling", "is_causal", "target_layer_ids", "dspark_config")
        raw = {key: value for key, value in raw.items() if key not in stale} | write_config(
            in_force
        )
    if old and (in_force.layout, in_force.method) == ("authors", "dspark"):
        raw = raw | {"architectures": ["Qwen3DSparkModel"]}
    method = "dspark" if in_force.method == "dspark" else "dflash"
    return raw, {"method": method, "num_speculative_tokens": in_force.slots(settings.block_size)}


def _from_written(
    sections: Sections, block_size: int | None, given: Mapping[str, Any]
) -> dict[str, Any]:
    """vLLM tells some methods only by a word in the drafter's path, which a folder may lack."""
    keys = sections.keys
    name = f"{sections.architecture} {keys.get('projector_type')}".lower()
    method = next((word for word in ("dspark", "dflash", "eagle3") if word in name), None)
    if method is None and (sections.nested or "mask_token_id" in keys):
        method = "dflash"
    anchor = not keys.get("sample_from_anchor", method == "dspark" and not sections.speculators)
    if size := block_size or (None if stated_drafts(keys) else keys.get("block_size")):
        drafts = size - anchor
    elif not (drafts := stated_drafts(keys) or given.get("num_speculative_tokens")):
        raise UserError(
            Advice(
                "The drafter's config gives no block size. Choose one with ", Use("block_size"), "."
            )
        )
    return {"num_speculative_tokens": drafts} | ({"method": method} if method else {})

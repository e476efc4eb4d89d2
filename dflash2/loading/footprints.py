"""The bytes that a model's weights will take, known before any of them is downloaded."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import nn
from transformers.integrations.accelerate import compute_module_sizes
from transformers.pytorch_utils import Conv1D

from dflash2.loading import hub
from dflash2.loading.bitsandbytes_settings import bytes_a_weight, format_of
from dflash2.loading.model_files import read_json, weight_files
from dflash2.model.config import DrafterConfig
from dflash2.model.drafter import on_meta_device

_OWN_TABLES = {"embed_tokens.weight", "lm_head.weight"}  # that a drafter may have or borrow


@dataclass(frozen=True)
class Footprint:
    """The bytes that a target's weights take once loaded, by the parts that cannot be split."""

    body: dict[str, int]  # by module name, in the order of a pass
    head: dict[str, int]  # the output projection, and an embedding that is tied to it
    expanded: bool = False  # the checkpoint is quantised, but will not stay so
    embedding: str | None = None  # its name in `body`, unless it is tied to the head
    # By part of the body, how many of its weights bitsandbytes could still quantise.
    linear_weights: dict[str, int] = field(default_factory=dict)
    one_pass: int = 0  # to keep free on each device that holds a part; not in `total`

    @property
    def total(self) -> int:
        return sum(self.body.values()) + sum(self.head.values())

    def quantized(self, settings: dict[str, Any], dtype: torch.dtype) -> "Footprint":
        """What this footprint in `dtype` would be under these settings of bitsandbytes."""
        saved = dtype.itemsize - bytes_a_weight(settings)
        body = {
            name: math.ceil(size - saved * self.linear_weights.get(name, 0))
            for name, size in self.body.items()
        }
        return replace(self, body=body, linear_weights={})

    def without_embedding(self) -> "Footprint":
        body = {name: size for name, size in self.body.items() if name != self.embedding}
        return replace(self, body=body, embedding=None)

    def with_cache(self, cache_bytes: int) -> "Footprint":
        """This footprint with a cache, of which each layer holds an equal share."""
        layers = [name for name in self.body if name.rpartition(".")[2].isdigit()] or [*self.body]
        share = math.ceil(cache_bytes / len(layers))
        return replace(self, body=self.body | {name: self.body[name] + share for name in layers})


def footprint(model: Any, quantizer: Any, expanded: bool) -> Footprint:
    """The footprint of a model that has been built on the meta device."""
    embedding = model.get_input_embeddings()
    head = model.get_output_embeddings()
    whole = {type(embedding).__name__, type(head).__name__, *(model._no_split_modules or ())}
    sizes = compute_module_sizes(model, quantizer, only_modules=False)[0]
    body_sizes = {name: int(sizes[name]) for name in _parts(model, whole)}
    with_head = (head, embedding) if model.all_tied_weights_keys else (head,)
    head_sizes = {}
    embedding_name = None
    linear_weights = {}
    for name, module in model.named_modules():
        if name not in body_sizes:
            continue
        if module in with_head:
            head_sizes[name] = body_sizes.pop(name)
        elif module is embedding:
            embedding_name = name
        elif quantizer is None:
            linear_weights[name] = _count_linear_weights(module)
        else:
            body_sizes[name] += _scale_bytes(module, quantizer.quantization_config.to_dict())
    return Footprint(body_sizes, head_sizes, expanded, embedding_name, linear_weights)


def _parts(module: nn.Module, whole: set[str], prefix: str = "") -> list[str]:
    """The names of the parts that cannot be split over devices.

    These are layers, leaves, modules of the `whole` classes, and tensors that a container holds.
    """
    tensors = (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
    names = [prefix + name for name, _ in tensors]
    for name, child in module.named_children():
        is_leaf = not list(child.children())
        if is_leaf or isinstance(module, nn.ModuleList) or type(child).__name__ in whole:
            names.append(prefix + name)
        else:
            names += _parts(child, whole, f"{prefix}{name}.")
    return names


def _count_linear_weights(part: nn.Module) -> int:
    layers = [module for module in part.modules() if isinstance(module, nn.Linear | Conv1D)]
    return sum(layer.weight.numel() for layer in layers)


def _scale_bytes(part: nn.Module, settings: dict[str, Any]) -> int:
    """The bytes of the scales of 4-bit weights, which Transformers does not count."""
    if format_of(settings) not in ("nf4", "fp4"):
        return 0
    return math.ceil((bytes_a_weight(settings) - 0.5) * _count_linear_weights(part))


def drafter_bytes(config: DrafterConfig | None, dtype: torch.dtype) -> int:
    """The bytes of a drafter that borrows the target's embedding and head; 0 for no drafter."""
    if config is None:
        return 0
    return sum(weight.numel() for weight in on_meta_device(config).parameters()) * dtype.itemsize


def stored_drafter_bytes(name: str, folder: Path, config: DrafterConfig, dtype: torch.dtype) -> int:
    """The bytes of a drafter in a `folder` from `locate`, with any embedding or head of its own."""
    table_bytes = config.vocab_size * config.hidden_size * dtype.itemsize
    try:
        tables = _tables_by_name(folder, config)
    except (OSError, SafetensorError):  # not downloaded yet; loading tells of any other fault
        tables = _tables_by_size(name, folder, config)
    return drafter_bytes(config, dtype) + tables * table_bytes


def _tables_by_name(folder: Path, config: DrafterConfig) -> int:
    """How many tables over the whole vocabulary a drafter's files hold."""
    names: set[str] = set()
    for path in weight_files(folder):
        with safe_open(path, "pt") as file:
            names.update(file.keys())
    if config.draft_vocab_size is not None:  # the config tells of that smaller head
        names.discard("lm_head.weight")
    return len(names & _OWN_TABLES)


def _tables_by_size(name: str, folder: Path, config: DrafterConfig) -> int:
    """How many such tables there is room for, by the sizes that the hub lists for its files.

    No config tells of them. Tensors that are kept only for training may make this count too high.
    """
    raw = read_json(folder / "config.json")
    in_float32 = "float32" in (raw.get("dtype"), raw.get("torch_dtype"))
    stored = torch.float32 if in_float32 else torch.bfloat16
    spare = hub.listed_bytes(name, folder, weight_files(folder)) - drafter_bytes(config, stored)
    tables = round(spare / (config.vocab_size * config.hidden_size * stored.itemsize))
    return max(0, min(tables, len(_OWN_TABLES)))

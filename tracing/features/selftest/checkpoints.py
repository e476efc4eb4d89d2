"""Random models written as checkpoints, so that they load the way that real ones do."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import nn

from dflash2.loading.checkpoint import save_drafter
from dflash2.loading.layouts import write_config
from dflash2.model.config import DrafterConfig, Method
from dflash2.model.drafter import Drafter
from tracing.features.selftest import shapes


def byte_tokenizer() -> Tokenizer:
    """One token for each byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    return core


def write_small_target(name: str, folder: Path) -> Path:
    """In several shards, with an index."""
    torch.manual_seed(0)
    shapes.small_target(name).to(torch.bfloat16).save_pretrained(folder, max_shard_size="2MB")
    _write_tokenizer(folder)
    return folder


def write_small_drafter(method: Method, folder: Path) -> Path:
    torch.manual_seed(1)
    save_drafter(randomized(Drafter(shapes.small_drafter(method)), 0.06), folder)
    return folder


def write_configs(target: Any, drafter: DrafterConfig, folder: Path) -> tuple[Path, Path]:
    """The two models' folders, with all but the weights."""
    target.dtype = torch.bfloat16
    target.save_pretrained(folder / "target")
    _write_tokenizer(folder / "target")
    (folder / "drafter").mkdir(exist_ok=True)
    (folder / "drafter" / "config.json").write_text(json.dumps(write_config(drafter)))
    return folder / "target", folder / "drafter"


def write_zeros(model: nn.Module, folder: Path) -> None:
    """The weights of a model on the meta device, as a hole in a file, which takes no disk."""
    header, end = {}, 0
    for name, tensor in model.state_dict().items():
        start, end = end, end + 2 * tensor.numel()
        header[name] = {"dtype": "BF16", "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)


@torch.no_grad()
def randomized(model: Any, spread: float) -> Any:
    """No tensor stays at a value, such as zero, that would hide a mistake in its use."""
    for name, parameter in model.named_parameters():
        parameter.normal_(float("norm" in name), spread)
    return model.eval().requires_grad_(False)


def _write_tokenizer(folder: Path) -> None:
    hf.PreTrainedTokenizerFast(tokenizer_object=byte_tokenizer()).save_pretrained(folder)

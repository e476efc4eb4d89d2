"""Random models written as checkpoints, so that they load the way that real ones do."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import nn

from dflash2.loading.checkpoint import save_drafter
from dflash2.loading.layouts import write_config
from dflash2.model.config import DrafterConfig, Method
from dflash2.model.drafter import Drafter
from tracing.features.selftest import shapes


def byte_tokenizer() -> Tokenizer:
    """A tokenizer with one token for each byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    return core


def write_small_target(name: str, folder: Path) -> Path:
    """Write a small random target of this class, in several shards with an index."""
    torch.manual_seed(0)
    shapes.small_target(name).to(torch.bfloat16).save_pretrained(folder, max_shard_size="2MB")
    _write_tokenizer(folder)
    return folder


def write_small_drafter(method: Method, folder: Path) -> Path:
    torch.manual_seed(1)
    save_drafter(randomized(Drafter(shapes.small_drafter(method)), 0.06), folder)
    return folder


def write_configs(target: Any, drafter: DrafterConfig, folder: Path) -> tuple[Path, Path]:
    """Write a target's and a drafter's folders with all but the weights, and return them."""
    target.dtype = torch.bfloat16
    target.save_pretrained(folder / "target")
    _write_tokenizer(folder / "target")
    (folder / "drafter").mkdir(exist_ok=True)
    (folder / "drafter" / "config.json").write_text(json.dumps(write_config(drafter)))
    return folder / "target", folder / "drafter"


def write_zeros(model: nn.Module, folder: Path) -> None:
    """Write a checkpoint of zeros for a model on the meta device.

    The zeros are a hole in the file, which takes no disk.
    """
    header = {}
    end = 0
    for name, tensor in model.state_dict().items():
        start = end
        end = start + torch.bfloat16.itemsize * tensor.numel()
        header[name] = {"dtype": "BF16", "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)  # safetensors pads its header to a multiple of 8 bytes
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)


@torch.no_grad()
def randomized(model: Any, spread: float) -> Any:
    """Make all of a model's weights random, and return it ready for inference.

    No tensor stays at a value, such as zero, that would hide a mistake in its use.
    """
    for name, parameter in model.named_parameters():
        if parameter.is_floating_point():
            mean = 1.0 if "norm" in name else 0.0
            parameter.normal_(mean, spread)
        else:
            _randomize_quantized(parameter, spread)
    return model.eval().requires_grad_(False)


def _randomize_quantized(weight: Any, spread: float) -> None:
    """Give a weight of bitsandbytes random codes, and scales that make about this spread."""
    if weight.dtype == torch.int8:
        weight.random_(-127, 128)
        weight.SCB.fill_(2 * spread)
    else:  # two codes of 4 bits a byte; its scales lie round their offset
        weight.random_(0, 256)
        weight.quant_state.offset.fill_(2 * spread)


def _write_tokenizer(folder: Path) -> None:
    transformers.PreTrainedTokenizerFast(tokenizer_object=byte_tokenizer()).save_pretrained(folder)

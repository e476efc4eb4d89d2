"""What to train, and the drafter that training starts from."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from dflash2.errors import UserError
from dflash2.loading.config_keys import DSPARK_KEYS
from dflash2.model.config import SELECTOR_KEYS, DrafterConfig, Method
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target

_LAYERS = 3
_LATE_TAP = 0.82  # the depth of the third tap, as a share of the last one's
_OUTPUT_SCALE = 0.2  # of a new layer's outputs, which would drown the anchor's small raw embedding
SEEDED_TABLES = ("candidate_selector.predecessor_codebook", "markov_head.markov_w1.weight")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train. Training stops at whichever budget, `minutes` or `steps`, is spent first."""

    method: Method = "dflash2"
    minutes: float | None = 30.0
    steps: int | None = None
    anneal: float = 0.6  # the share of the budget over which the rate falls to zero
    learning_rate: float = 3e-3
    answers_per_step: int = 16
    anchors_per_answer: int = 32
    seed: int = 0
    compile: bool = False


def default_config(target: Target, tokenizer: Any, method: Method) -> DrafterConfig:
    """A three-layer drafter of 7 slots, in proportion to the target."""
    hidden = target.config.hidden_size
    depth = target.config.num_hidden_layers
    head_dim = 64 if hidden >= 192 else 16
    key_heads = max(1, hidden // (3 * head_dim))
    last = max(depth - 2, 0)  # engines disagree on whether the very last layer is normed
    taps = sorted({min(1, last), last // 2, round(last * _LATE_TAP), last})
    # Any token that text never holds can stand for "mask": the drafter learns what it means.
    spare = [i for i in sorted(tokenizer.added_tokens_decoder) if i not in target.stop_ids]
    return DrafterConfig.checked(
        {
            "method": method,
            "vocab_size": target.config.vocab_size,
            "hidden_size": hidden,
            "intermediate_size": 64 * (hidden // 64 + 1),
            "num_hidden_layers": _LAYERS,
            "num_attention_heads": 2 * key_heads,
            "num_key_value_heads": key_heads,
            "head_dim": head_dim,
            "max_position_embeddings": getattr(target.config, "max_position_embeddings", 32768),
            "rope_parameters": {"rope_type": "default", "rope_theta": 10000.0},
            "layer_types": ["full_attention"] * _LAYERS,
            "is_causal": False,
            "target_layer_ids": taps,
            "num_target_layers": depth,
            "block_size": 8,
            "mask_token_id": spare[-1] if spare else target.config.vocab_size - 1,
        }
        | _method_settings(method, hidden)
    )


def _method_settings(method: Method, hidden: int) -> dict[str, Any]:
    """The default settings of the parts that only this method has."""
    if method == "dflash2":
        return {
            "conv_kernel_size": 2,
            "conv_group_size": 16 if hidden % 16 == 0 else 1,
            "selector_rank": 32,
            "selector_top_k": 16,
        }
    if method == "dspark":
        return {
            "markov_rank": 32,
            "enable_confidence_head": True,
            "block_size": 7,
            "sample_from_anchor": True,
        }
    return {}


def as_method(config: DrafterConfig, method: Method) -> DrafterConfig:
    """The same backbone, with another method's parts in place of its own."""
    if method == config.method:
        return config
    method_keys = (*SELECTOR_KEYS, *DSPARK_KEYS, "sample_from_anchor")
    values = {key: value for key, value in config.model_dump().items() if key not in method_keys}
    values |= {"method": method, **_method_settings(method, config.hidden_size)}
    slots = config.slots()  # stays the same, whether or not the anchor's row now drafts
    values["block_size"] = slots if values.get("sample_from_anchor") else slots + 1
    return DrafterConfig.checked(values)


def drafter_to_train(config: DrafterConfig, start: Drafter | None) -> Drafter:
    """A drafter of random weights, with an embedding and a head of its own if `start` has them.

    Those are not trained, just as the target's would not be.
    """
    if config.draft_vocab_size and start is None:
        raise UserError("A reduced vocabulary can only come from a checkpoint. Give --init.")
    drafter = Drafter(
        config,
        own_embedding=start is not None and start.embed_tokens is not None,
        own_head=start is not None and start.lm_head is not None,
    )
    for part in (drafter.embed_tokens, drafter.lm_head):
        if part is not None:
            part.requires_grad_(False)
    return drafter


def initial_drafter(config: DrafterConfig, target: Target, start: Drafter | None) -> Drafter:
    """A new drafter, with whatever tensors it shares with `start` copied from that."""
    drafter = drafter_to_train(config, start)
    given = {} if start is None else start.state_dict()
    with torch.no_grad():
        for name, parameter in drafter.named_parameters():
            if name.endswith(("o_proj.weight", "down_proj.weight")):
                parameter.mul_(_OUTPUT_SCALE)
            if name in SEEDED_TABLES and name not in given:
                _seed_table(parameter, target)
        if start is not None:
            _copy_shared_tensors(start, drafter)
    return drafter


def _copy_shared_tensors(start: Drafter, drafter: Drafter) -> None:
    """Copy each tensor of `start` into the one of the same name, where `drafter` has one."""
    tensors = drafter.state_dict()
    for name, start_tensor in start.state_dict().items():
        if name not in tensors:
            continue
        if tensors[name].shape != start_tensor.shape:
            raise UserError(f"The starting drafter's {name} has another shape than this one's.")
        tensors[name].copy_(start_tensor)


def _seed_table(table: torch.Tensor | nn.Parameter, target: Target) -> None:
    """Fill a table with the embedding's principal components, so similar tokens start alike."""
    rows = target.embedding_weight.detach()[: len(table)].to("cpu", torch.float32, copy=True)
    rows -= rows.mean(0)  # in place, since a large target's table takes gigabytes
    rank = min(table.shape[1], *rows.shape)
    components = torch.pca_lowrank(rows, q=rank, center=False)[0]
    table[:, :rank] = components / components.std(0)

"""Faults to plant in a copy of a demo drafter's own files, or in a request."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from dflash2 import load_drafter, save_drafter
from tracing.request.models import Models

DRAFTERS = ("demo", "demo-dflash", "demo-dspark")
LAYERS = [1, 14, 23, 28]


@dataclass(frozen=True)
class Fault:
    """One fault: changes to a drafter's config or weights, to the options, or to the prompt."""

    name: str
    config: dict = field(default_factory=dict)
    mend: dict | None = None  # the overrides that undo it
    weights: Callable | None = None  # gives a tensor's new value or None, from its name and value
    options: dict = field(default_factory=dict)
    prompt: Callable = lambda text, others: text
    runs: bool = False  # whether it changes the answer
    drafters: tuple = DRAFTERS

    def right(self, drafter):
        """Return the fix that the doctor should offer, or None if there is none."""
        if "drafter_dtype" in self.options:
            return {"drafter_dtype": "float32"}
        return {"overrides": self.mend} if self.mend else None


def planted(fault, drafter, folder):
    """Save a copy of the drafter with this fault in `folder`. Return the options that run it."""
    model = load_drafter(
        Models(drafter=drafter).drafter_source, device="cpu", overrides=fault.config
    )
    torch.manual_seed(0)
    if fault.weights:
        for name, weight in model.named_parameters():
            if (changed := fault.weights(name, weight)) is not None:
                weight.data = changed.contiguous()
    save_drafter(model, folder, torch.float32)
    return {"drafter": folder} | fault.options


def layers(name, ids):
    return Fault(f"layer ids {name}", {"target_layer_ids": ids}, {"target_layer_ids": LAYERS})


def where(part, change):
    """Apply `change` only to the weights whose names hold `part`."""
    return lambda name, weight: change(weight) if part in name else None


def interleaved(name, weight):
    """Pair each head's channels, as if the drafter was trained with RoPE's other layout."""
    if any(part in name for part in ("q_proj", "k_proj", "q_norm", "k_norm")):
        return weight.unflatten(0, (-1, 2, 32)).transpose(1, 2).flatten(0, 2)
    return None


def rounded(levels):
    def change(name, weight):
        if "layers." not in name or weight.dim() != 2:
            return None
        step = weight.abs().max() / levels
        return torch.round(weight / step) * step

    return change


SLIDING = {"layer_types": ["sliding_attention"] * 3}
FAULTS = (
    layers("one too high", [i + 1 for i in LAYERS]),
    layers("one too low", [i - 1 for i in LAYERS]),
    layers("reversed", LAYERS[::-1]),
    layers("shuffled", [14, 1, 28, 23]),
    Fault(
        "anchor's row drafts",
        {"sample_from_anchor": True},
        {"sample_from_anchor": False},
        drafters=DRAFTERS[:2],
    ),
    Fault(
        "anchor's row unused",
        {"sample_from_anchor": False},
        {"sample_from_anchor": True},
        drafters=DRAFTERS[2:],
    ),
    Fault("causal block", {"is_causal": True}, {"is_causal": False}),
    Fault("window of 8", SLIDING | {"sliding_window": 8}, {"sliding_window": None}),
    Fault("RoPE theta too high", {"rope_theta": 1e7}, {"rope_theta": 1e4}),
    Fault("RoPE theta too low", {"rope_theta": 100}, {"rope_theta": 1e4}),
    Fault("RoPE's layout", weights=interleaved, mend={"is_neox_style": False}),
    Fault("mask is the end token", {"mask_token_id": 2}, {"mask_token_id": 16}),
    Fault("mask is a word", {"mask_token_id": 1000}, {"mask_token_id": 16}),
    Fault(
        "overflow in float16",
        weights=where("fc.", lambda x: x * 2**17),
        options={"drafter_dtype": "float16"},
    ),
    Fault("norms plus one", weights=where("norm", lambda x: x + 1)),
    Fault("crude quantisation", weights=rounded(2)),
    Fault("noisy weights", weights=where("mlp.", lambda x: x + 2 * x.std() * torch.randn_like(x))),
    Fault("a layer lost", weights=where("layers.1.", torch.zeros_like)),
    Fault("heads misordered", weights=where("o_proj", lambda x: x.roll(64, 1))),
    Fault("projection untrained", weights=where("fc.", lambda x: x.std() * torch.randn_like(x))),
    Fault("selector inverted", weights=where("successor", lambda x: -3 * x), drafters=DRAFTERS[:1]),
    Fault(
        "Markov head of another",
        weights=where("markov_w1", lambda x: x.roll(1, 0)),
        drafters=DRAFTERS[2:],
    ),
    Fault(
        "two settings at once",
        {"target_layer_ids": LAYERS[::-1], "mask_token_id": 1000},
        {"target_layer_ids": LAYERS, "mask_token_id": 16},
    ),
    Fault("long context", prompt=lambda text, others: "\n".join([*others * 7, text]), runs=True),
    Fault(
        "another language", prompt=lambda *_: "日本の四季について短く説明してください。", runs=True
    ),
)
# Only the bench's report half has these.
HELD_OUT = (
    layers("two too low", [i - 2 for i in LAYERS]),
    layers("with the last two swapped", [1, 14, 28, 23]),
    Fault(
        "theta and causality",
        {"rope_theta": 1e6, "is_causal": True},
        {"rope_theta": 1e4, "is_causal": False},
    ),
    Fault("window of 24", SLIDING | {"sliding_window": 24}, {"sliding_window": None}),
    Fault("last layer lost", weights=where("layers.2.", torch.zeros_like)),
    Fault("first attention lost", weights=where("layers.0.self_attn.o_proj", torch.zeros_like)),
    Fault("queries doubled", weights=where("q_norm", lambda x: 2 * x)),
    Fault("mild quantisation", weights=rounded(4)),
)


def rope_scaled(name, **scaling):
    plain = {"rope_type": "default", "rope_theta": 1e4}
    return Fault(name, {"rope_parameters": plain | scaling}, {"rope_scaling": None})


def taps(change):
    """Apply `change` to the projection's weights, viewed as [hidden, tap, hidden]."""
    return where("fc.", lambda x: change(x.unflatten(1, (len(LAYERS), -1))).flatten(1))


def pruned(name, weight):
    in_a_layer = "layers." in name and weight.dim() == 2
    return weight * (torch.rand_like(weight) > 0.3) if in_a_layer else None


# The bench's third part. No threshold was set with these in view.
FURTHER = (
    layers("with one wrong", [1, 14, 18, 28]),
    layers("spread evenly", [1, 10, 18, 27]),
    layers("rotated", [28, 1, 14, 23]),
    layers("all the last", [29] * 4),
    rope_scaled("linear RoPE scaling", rope_type="linear", factor=4.0),
    rope_scaled("YaRN", rope_type="yarn", factor=32.0, original_max_position_embeddings=256),
    Fault("embedding scaled", {"input_embedding_scale": 24.0}, {"input_embedding_scale": 1.0}),
    Fault(
        "logits scaled",
        {"output_multiplier": 0.1},
        {"output_multiplier": 1.0},
        drafters=DRAFTERS[::2],
    ),
    Fault("another activation", {"hidden_act": "tanh"}, {"hidden_act": "silu"}),
    Fault(
        "first layer's window",
        {"layer_types": ["sliding_attention"] + ["full_attention"] * 2, "sliding_window": 4},
        {"sliding_window": None},
    ),
    Fault(
        "ids and theta",
        {"target_layer_ids": [i + 1 for i in LAYERS], "rope_theta": 5e6},
        {"target_layer_ids": LAYERS, "rope_theta": 1e4},
    ),
    Fault(
        "trained on reversed ids",
        weights=taps(lambda x: x.flip(1)),
        mend={"target_layer_ids": LAYERS[::-1]},
    ),
    Fault("key heads misordered", weights=where("k_proj", lambda x: x.roll(64, 0))),
    Fault(
        "convolution flipped",
        weights=where("base_kernel", lambda x: x.flip(1)),
        drafters=DRAFTERS[:1],
    ),
    Fault(
        "final norm lost",
        weights=lambda name, x: torch.ones_like(x) if name == "norm.weight" else None,
    ),
    Fault("a tap lost", weights=taps(lambda x: x * torch.tensor([[1], [1], [0], [1]]))),
    Fault("pruned", weights=pruned),
)

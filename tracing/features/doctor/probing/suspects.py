"""The settings that public reports have found wrong, and the values to try for each."""

from collections.abc import Iterator
from typing import Any

from dflash2.model.config import DrafterConfig
from tracing.features.doctor.checks.drafter_settings import CODES
from tracing.features.doctor.experiment import Change
from tracing.format.trace import Run

_THETAS = (1e4, 1e5, 5e5, 1e6, 1e7)
_MOST_MASKS = 24
_SCALES = {  # each with its name, and the value that does nothing
    "input_embedding_scale": ("embedding scale", 1.0),
    "output_multiplier": ("logit multiplier", 1.0),
    "final_logit_softcapping": ("logit soft cap", None),
}
_SHAPELESS = {*CODES, *_SCALES, "sample_from_anchor", "is_causal", "mask_token_id"}


def suspects(run: Run, config: DrafterConfig, target: Any, tokenizer: Any) -> list[Change]:
    """`target` is the target's config. Each gives a config that no earlier one does."""
    seen, found = [config], []
    usual = (*_usual(config, target), *_switched_off(config), *_masks(config, tokenizer))
    for change in (*_checkpoints_own(run), *usual):
        if (tried := config.overridden(change.overrides)) not in seen:
            seen.append(tried)
            found.append(change)
    if run.drafter and run.drafter.dtype != "float32":
        found.append(Change("low-precision", "precision", "the drafter in float32", {}, "float32"))
    return found


def tapping(ids: list[int]) -> Change:
    return Change("layer-ids", "layer ids", f"the layer ids {ids}", {"target_layer_ids": ids})


def _checkpoints_own(run: Run) -> Iterator[Change]:
    own = {key: x for key, x in run.checkpoint_settings.items() if key in _SHAPELESS}
    for key, value in own.items():
        code = CODES.get(key, "settings-changed")
        yield Change(code, "overrides", f"the checkpoint's own {key}", {key: value}, declared=True)
    words = "all of the checkpoint's own settings"
    yield Change("settings-changed", "overrides", words, own, declared=True)


def _usual(config: DrafterConfig, target: Any) -> Iterator[Change]:
    ids, top = list(config.target_layer_ids), target.num_hidden_layers - 1
    shifted = [[min(max(i + by, -1), top) for i in ids] for by in (1, -1)]
    yield from map(tapping, (*shifted, sorted(ids), ids[::-1]))
    other = not config.sample_from_anchor
    words = f"a block whose first draft comes from the {'anchor' if other else 'first mask'}'s row"
    yield Change("block-layout", "block layout", words, {"sample_from_anchor": other})
    for causal in (False, True):
        if any(config.causal(i) != causal for i in range(config.num_hidden_layers)):
            words = f"{'causal' if causal else 'two-way'} attention within the block"
            yield Change("causality", "causality", words, {"is_causal": causal})
    if any(map(config.window, range(config.num_hidden_layers))):
        yield Change("window", "window", "no sliding window", {"sliding_window": None})
    if config.sliding_window:
        sliding = {"layer_types": ["sliding_attention"] * config.num_hidden_layers}
        yield Change("window", "window", "the window on every layer", sliding)
    rope = getattr(target, "rope_parameters", None) or {}
    for theta in filter(None, (*_THETAS, rope.get("rope_theta"))):
        yield Change(
            "rope", "RoPE's theta", f"a RoPE theta of {theta:,.0f}", {"rope_theta": float(theta)}
        )
    layout = {"is_neox_style": not config.is_neox_style}
    yield Change("rope", "RoPE's layout", "RoPE's other layout", layout)


def _switched_off(config: DrafterConfig) -> Iterator[Change]:
    """A config that began as a copy of the target's may keep what the drafter never had."""
    if config.rope_parameters.get("rope_type", "default") != "default":
        yield Change("rope", "RoPE's scaling", "no RoPE scaling", {"rope_scaling": None})
    for key, (name, neutral) in _SCALES.items():
        yield Change("scale", name, f"no {name}", {key: neutral})


def _masks(config: DrafterConfig, tokenizer: Any) -> Iterator[Change]:
    """A mask is a token that no text has: a control token, or a row past the tokenizer's."""
    own, added = config.mask_token_id, tokenizer.added_tokens_decoder
    named = [i for i, token in added.items() if "mask" in token.content.lower()]
    near = sorted(added, key=lambda i: abs(i - own))
    ids = dict.fromkeys([*named, own - 1, own + 1, len(tokenizer), config.vocab_size - 1, *near])
    for token in [i for i in ids if 0 <= i < config.vocab_size][:_MOST_MASKS]:
        words, overrides = f"the mask token {token}", {"mask_token_id": token}
        yield Change("mask-token", "mask token", words, overrides, declared=token in named)

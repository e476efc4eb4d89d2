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
# The settings that can change without changing the shape of any tensor.
_SHAPELESS = {
    *CODES,
    *_SCALES,
    "sample_from_anchor",
    "is_causal",
    "mask_token_id",
    "use_gemma_norm",
}


def suspects(run: Run, config: DrafterConfig, target: Any, tokenizer: Any) -> list[Change]:
    """The changes to try, each giving a config that no earlier one does.

    `target` is the target's config.
    """
    candidates = (
        *_checkpoints_own(run),
        *_layer_ids(config, target),
        *_attention(config),
        *_rope(config, target),
        *_switched_off(config),
        *_masks(config, tokenizer),
    )
    configs = [config]
    changes = []
    for change in candidates:
        changed_config = config.overridden(change.overrides)
        if changed_config not in configs:
            configs.append(changed_config)
            changes.append(change)
    if run.drafter and run.drafter.dtype != "float32":
        changes.append(
            Change("low-precision", "precision", "the drafter in float32", {}, "float32")
        )
    return changes


def tapping(ids: list[int]) -> Change:
    """The change that has the drafter read these layers of the target."""
    return Change("layer-ids", "layer ids", f"the layer ids {ids}", {"target_layer_ids": ids})


def _checkpoints_own(run: Run) -> Iterator[Change]:
    """Yield the changes that undo a run's overrides: each alone, and then all together."""
    recorded = {key: value for key, value in run.checkpoint_settings.items() if key in _SHAPELESS}
    for key, value in recorded.items():
        code = CODES.get(key, "settings-changed")
        yield Change(code, "overrides", f"the checkpoint's own {key}", {key: value}, declared=True)
    words = "all of the checkpoint's own settings"
    yield Change("settings-changed", "overrides", words, recorded, declared=True)


def _layer_ids(config: DrafterConfig, target: Any) -> Iterator[Change]:
    """Yield the layer ids one higher, one lower, sorted and reversed. -1 is the embedding."""
    ids = list(config.target_layer_ids)
    top = target.num_hidden_layers - 1
    for shift in (1, -1):
        yield tapping([min(max(layer + shift, -1), top) for layer in ids])
    yield tapping(sorted(ids))
    yield tapping(ids[::-1])


def _attention(config: DrafterConfig) -> Iterator[Change]:
    """Yield the other block layout, and other choices of what the block attends to."""
    from_anchor = not config.sample_from_anchor
    words = f"the other block layout (sample_from_anchor {'on' if from_anchor else 'off'})"
    yield Change("block-layout", "block layout", words, {"sample_from_anchor": from_anchor})
    for causal in (False, True):
        if any(config.causal(i) != causal for i in range(config.num_hidden_layers)):
            words = f"{'causal' if causal else 'two-way'} attention within the block"
            yield Change("causality", "causality", words, {"is_causal": causal})
    if any(map(config.window, range(config.num_hidden_layers))):
        yield Change("window", "window", "no sliding window", {"sliding_window": None})
    if config.sliding_window:
        sliding = {"layer_types": ["sliding_attention"] * config.num_hidden_layers}
        yield Change("window", "window", "the window on every layer", sliding)


def _rope(config: DrafterConfig, target: Any) -> Iterator[Change]:
    """Yield the usual thetas, the target's own, and RoPE's other layout."""
    thetas = list(_THETAS)
    target_rope = getattr(target, "rope_parameters", None) or {}
    if target_rope.get("rope_theta"):
        thetas.append(target_rope["rope_theta"])
    for theta in thetas:
        yield Change(
            "rope", "RoPE's theta", f"a RoPE theta of {theta:,.0f}", {"rope_theta": float(theta)}
        )
    layout = {"is_neox_style": not config.is_neox_style}
    yield Change("rope", "RoPE's layout", "RoPE's other layout", layout)


def _switched_off(config: DrafterConfig) -> Iterator[Change]:
    """Yield a change that switches off each kind of scaling.

    A config that began as a copy of the target's may keep what the drafter never had.
    """
    if config.rope_parameters.get("rope_type", "default") != "default":
        yield Change("rope", "RoPE's scaling", "no RoPE scaling", {"rope_scaling": None})
    for key, (name, neutral) in _SCALES.items():
        yield Change("scale", name, f"no {name}", {key: neutral})


def _masks(config: DrafterConfig, tokenizer: Any) -> Iterator[Change]:
    """Yield other mask tokens, the likeliest first.

    A mask is a token that no text has: a control token, or a row past the tokenizer's.
    """
    mask = config.mask_token_id
    added = tokenizer.added_tokens_decoder
    named = [token_id for token_id, token in added.items() if "mask" in token.content.lower()]
    nearest = sorted(added, key=lambda token_id: abs(token_id - mask))
    guesses = [*named, mask - 1, mask + 1, len(tokenizer), config.vocab_size - 1, *nearest]
    ids = [token_id for token_id in dict.fromkeys(guesses) if 0 <= token_id < config.vocab_size]
    for token_id in ids[:_MOST_MASKS]:
        words = f"the mask token {token_id}"
        overrides = {"mask_token_id": token_id}
        yield Change("mask-token", "mask token", words, overrides, declared=token_id in named)

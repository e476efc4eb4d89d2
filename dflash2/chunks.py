"""Where a long text is cut, so that the memory of one pass stays small beside the cache."""

from collections.abc import Iterator
from typing import Any

CHUNK_TOKENS = 1024  # that a model reads in one pass
LOGIT_ROWS = 256  # the most of them whose logits the pass gives
# In Transformers, these models start their recurrent state anew in each pass of many tokens.
_READ_IN_ONE_PASS = ("mamba", "falcon_mamba", "jamba", "zamba", "recurrent_gemma")


def chunk_spans(
    config: Any, positions: range, prompt_end: int, logits_from: int
) -> Iterator[range]:
    """Cut these positions of a text into the chunks that a model of this config reads.

    The text's prompt ends before `prompt_end`. Logits are wanted from position `logits_from` on.

    LongRoPE turns all keys of a pass by other angles once that pass goes beyond the model's
    original context. So the first pass of a longer prompt goes beyond it too, as a single pass
    would, and an answer that grows beyond it is cut there. Dynamic RoPE needs no such care: it
    changes only beyond the context limit, which no prompt reaches.
    """
    if config.model_type in _READ_IN_ONE_PASS:
        yield positions
        return
    original_contexts = _longrope_contexts(config)
    start = positions.start
    while start < positions.stop:
        end = min(start + CHUNK_TOKENS, max(start, logits_from) + LOGIT_ROWS)
        for context in original_contexts:
            if start < context < prompt_end:
                end = max(end, context + 1)
            elif start < context:
                end = min(end, context)
        yield range(start, min(end, positions.stop))
        start = end


def _longrope_contexts(config: Any) -> list[int]:
    """The lengths beyond which LongRoPE switches. A config may have a RoPE for each layer type."""
    parameters = getattr(config, "rope_parameters", None) or {}
    ropes = [rope for rope in (parameters, *parameters.values()) if isinstance(rope, dict)]
    return [
        rope["original_max_position_embeddings"]
        for rope in ropes
        if rope.get("rope_type") == "longrope"
    ]

"""The memory that a target needs beside its weights to write or read answers, from its config."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from dflash2.chunks import CHUNK_TOKENS, LOGIT_ROWS
from dflash2.loading.working_memory import CacheSizes, Widths, cache_sizes
from dflash2.training.answers import COLUMN_MULTIPLE, SOFT_LABELS, prompt_passes

_FULL = 4  # bytes in float32
_HALF = 2  # in bfloat16, in which features are stored


@dataclass(frozen=True)
class TargetNeed:
    """Bytes by where they lie."""

    cache: int  # keys, values and recurrent states: beside each layer, its share
    one_pass: int  # for a moment, on each device in turn
    host: int  # in the computer's main memory


@dataclass(frozen=True, kw_only=True)
class TargetMemory:
    """What a target needs to give a drafter's training its answers."""

    config: Any
    dtype: torch.dtype
    taps: int  # the layers whose features are kept
    fused_attention: bool  # or else attention makes all its scores

    def answering(self, rows: int, width: int, new_tokens: int, in_file: int) -> TargetNeed:
        """Answering `rows` prompts of up to `width` tokens at once, for a file of `in_file`."""
        tokens = width + new_tokens
        columns = self._columns(rows, width)
        cache = rows * self._cache(tokens + columns // 4, columns)  # a new cache has spare rows
        one_pass = rows * self._pass(columns, tokens, logit_rows=1) + self._expanded_layer
        # The file's answers gather beside the batch's own buffers.
        return TargetNeed(cache, one_pass, (in_file + rows) * self._stored(tokens))

    def reading(self, tokens: int, in_file: int) -> TargetNeed:
        """Reading a logged text of up to `tokens`, for a file of `in_file` tokens."""
        columns = self._columns(1, tokens)
        cache = self._cache(tokens + CHUNK_TOKENS // 4, columns)
        one_pass = self._pass(columns, tokens, min(tokens, LOGIT_ROWS)) + self._expanded_layer
        return TargetNeed(cache, one_pass, self._stored(in_file + columns))

    def _columns(self, rows: int, width: int) -> int:
        """The width of the widest pass, as a recurrent layer pads it."""
        widest = max(map(len, prompt_passes(self._text, rows, width)))
        if not self._sizes.state_bytes:
            return widest
        return math.ceil(widest / COLUMN_MULTIPLE) * COLUMN_MULTIPLE

    def _cache(self, tokens: int, columns: int) -> int:
        """One sequence's cache. A sliding layer holds a pass beside its window."""
        kept = (min(tokens, (window or tokens) + columns) for window in self._sizes.windows)
        return self._sizes.token_bytes * sum(kept) + self._sizes.state_bytes

    def _pass(self, columns: int, tokens: int, logit_rows: int) -> int:
        """What one sequence holds for a moment: the costliest piece of work, and the results."""
        text = self._text
        mlp = 3 * _FULL * columns * self._widths.mlp
        recurrent = 0
        if self._sizes.state_bytes:
            values = self._widths.recurrent_values
            layers = text.num_hidden_layers - len(self._sizes.windows)
            recurrent = 14 * _FULL * columns * values + 4 * self._sizes.state_bytes // layers
        layer = max(mlp, recurrent, self._attention(columns, tokens))
        hidden = 6 * _FULL * columns * text.hidden_size
        features = 2 * columns * self._feature_width * self.dtype.itemsize
        logits = logit_rows * text.vocab_size
        softmax = 2 * _FULL * logits
        return int(max(layer, softmax) + hidden + features + logits * self.dtype.itemsize)

    @property
    def _text(self) -> Any:
        return self.config.get_text_config(decoder=True)

    @cached_property
    def _sizes(self) -> CacheSizes:
        return cache_sizes(self.config, self.dtype)

    @cached_property
    def _widths(self) -> Widths:
        return Widths.of(self.config)

    @property
    def _expanded_layer(self) -> int:
        """A quantised weight, expanded for its product."""
        return int(self._widths.mlp * self._text.hidden_size * self.dtype.itemsize)

    @property
    def _feature_width(self) -> int:
        return self.taps * self._text.hidden_size

    def _attention(self, columns: int, tokens: int) -> int:
        """One sequence's work in an attention layer."""
        # A token's keys and values, copied for every head.
        repeated = self._widths.heads_a_key * self._sizes.token_bytes
        per_key = columns * (2 + self.dtype.itemsize) + repeated  # with the mask
        if not self.fused_attention:
            per_key += 3 * _FULL * self._widths.heads * columns
        return int(per_key * tokens + 4 * repeated * columns)  # with the queries and the outputs

    def _stored(self, tokens: int) -> int:
        """So many tokens of answers: their features, ids and positions, and favourites."""
        return tokens * (_HALF * self._feature_width + 2 * 8 + 2 * _FULL * SOFT_LABELS)

"""Key-value caches that grow in place, so that a step never copies the whole past."""

from typing import Any

from torch import Tensor
from transformers import DynamicCache, PreTrainedConfig
from transformers.cache_utils import DynamicLayer

_MOST_SPARE_ROWS = 1024  # after growing, unless a layer is told to reserve more


class GrowingLayer(DynamicLayer):
    """A full-attention cache layer whose `keys` and `values` are views of larger buffers.

    The inherited `crop` only shortens the views, which is all that a rollback needs.
    """

    def __init__(self, reserve: int = 256) -> None:
        super().__init__()
        self._reserve = reserve  # the fewest spare rows after growing
        self._buffers: list[Tensor] = []  # of the keys and of the values
        self._expected = 0  # rows

    def expect(self, rows: int) -> None:
        """Say how many rows there will be, so that a text read in chunks grows the layer once."""
        self._expected = rows

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        """Append these rows, and return all keys and values."""
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        if key_states.requires_grad:  # training: autograd cannot follow reused buffers
            return super().update(key_states, value_states)
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        fresh = (key_states, value_states)
        if not self._buffers or end > self._buffers[0].shape[-2]:
            self._grow(fresh, kept=start, rows=self._room_for(end))
        for buffer, states in zip(self._buffers, fresh, strict=True):
            buffer[..., start:end, :] = states
        return self._expose(end)

    def peek(self, key_states: Tensor, value_states: Tensor) -> tuple[Tensor, Tensor]:
        """The cached rows followed by these, which are not kept. Valid until the next call."""
        joined = self.update(key_states, value_states)
        self.crop(-key_states.shape[-2])
        return joined

    def reorder_cache(self, beam_idx: Tensor) -> None:
        """Keep only these sequences of the batch, in this order."""
        length = self.get_seq_length()
        self._buffers = [
            buffer.index_select(0, beam_idx.to(buffer.device)) for buffer in self._buffers
        ]
        if self._buffers:
            self._expose(length)

    def _room_for(self, length: int) -> int:
        """The rows that new buffers get, when they must hold `length` now."""
        if length < self._expected:
            return self._expected + self._reserve
        return length + max(self._reserve, min(length // 4, _MOST_SPARE_ROWS))

    def _grow(self, like: tuple[Tensor, Tensor], kept: int, rows: int) -> None:
        """Move the first `kept` rows into new buffers of `rows` rows."""
        grown = [states.new_empty(*states.shape[:-2], rows, states.shape[-1]) for states in like]
        for new, old in zip(grown, self._buffers, strict=False):
            new[..., :kept, :] = old[..., :kept, :]
        self._buffers = grown

    def _expose(self, length: int) -> tuple[Tensor, Tensor]:
        """Point `keys` and `values` at the buffers' first rows."""
        key_buffer, value_buffer = self._buffers
        self.keys = key_buffer.narrow(-2, 0, length)
        self.values = value_buffer.narrow(-2, 0, length)
        return self.keys, self.values


def target_cache(config: PreTrainedConfig, reserve: int = 256) -> DynamicCache:
    """Transformers' own cache for this model, with its plain layers made to grow in place."""
    cache = DynamicCache(config=config)
    cache.layers = [
        GrowingLayer(reserve) if type(layer) is DynamicLayer else layer for layer in cache.layers
    ]
    return cache

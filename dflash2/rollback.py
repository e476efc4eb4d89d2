"""The target's state for one sequence, and how it forgets the rejected end of a verify."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.cache_utils import LinearAttentionCacheLayerMixin

from dflash2.chunks import chunk_spans
from dflash2.model.kv_cache import GrowingLayer, target_cache
from dflash2.model.target import Target


class Chunk(NamedTuple):
    """What one pass of the target made of T tokens of a text."""

    tokens: Sequence[int]
    features: Tensor | None  # [T, taps * H], if any layer is tapped
    logits: Tensor  # [rows, V] after its last tokens; no rows where none were asked for


class TargetState:
    """A target's cache with rollback, for verifies of at most `width` tokens.

    Attention layers are cropped. A recurrent layer is too, if the model hands the cache its state
    after every token. Not every model or kernel does, so the first verify finds out, and the
    fallback is to copy such layers before each verify and read the kept tokens again.
    """

    def __init__(
        self, target: Target, layer_ids: Sequence[int], width: int, copy_and_replay: bool = False
    ) -> None:
        self.target = target
        self.layer_ids = layer_ids
        self.width = width
        self.cache = target_cache(target.model.config)
        self.copy_and_replay = copy_and_replay or not self.cache.is_croppable
        self.length = 0
        self._recording = False
        # True until a verify has shown whether the recurrent layers can be cropped.
        self._on_trial = width > 1 and not self.copy_and_replay and bool(self._recurrent_layers())
        self._block = torch.empty(0)  # the tokens of the last verify
        self._saved: Any = None  # a copy of the cache from before it, if one may be needed

    def read_in_chunks(
        self, tokens: Sequence[int], keep: int = 1, prompt_length: int | None = None
    ) -> Iterator[Chunk]:
        """Read a text, one pass for each chunk that is taken, with logits for its last `keep`.

        If an answer follows the prompt in these tokens, `prompt_length` says where.
        """
        start = self.length
        end = start + len(tokens)
        prompt_end = end if prompt_length is None else start + prompt_length
        logits_from = end - keep
        for layer in self._growing_layers():
            layer.expect(end)
        for span in chunk_spans(self.target.config, range(start, end), prompt_end, logits_from):
            logit_rows = max(0, span.stop - max(span.start, logits_from))
            yield self._read_chunk(tokens[span.start - start : span.stop - start], logit_rows)

    def prefill(self, ids: Tensor, keep: int = 1) -> tuple[Tensor, Tensor | None]:
        """Read ids [T] in chunks. Give the last logits [keep, V] and all features [T, taps * H]."""
        chunks = list(self.read_in_chunks(ids.tolist(), keep))
        logits = torch.cat([chunk.logits for chunk in chunks])
        features = [chunk.features for chunk in chunks if chunk.features is not None]
        return logits, torch.cat(features) if features else None

    def verify(self, block: Tensor) -> tuple[Tensor, Tensor | None]:
        """Read the anchor and the path [W]. Give logits [W, V] and features [W, taps * H]."""
        # Recording starts only now, so that no layer keeps a history of the prompt.
        if self.width > 1 and not self.copy_and_replay and not self._recording:
            self.cache.activate_past_recording(recurrent_states_to_keep=self.width)
            self._recording = True
        self._block = block
        if len(block) > 1 and (self.copy_and_replay or self._on_trial):
            self._saved = self._save()
        return self._read(block, keep=len(block))

    def rollback(self, kept: int) -> None:
        """Keep only the first `kept` tokens of the last verify."""
        width = len(self._block)
        saved = self._saved
        self._saved = None
        if self._on_trial and width > 1:
            self._on_trial = False
            self.copy_and_replay = not self._recorded_every_state(width)
        to_crop = width - kept
        if to_crop and self.copy_and_replay:
            self._restore(saved, self.length - width)
            self._read(self._block[:kept], keep=1)
            to_crop = 0
        if self._recording:
            self.cache.crop(-to_crop)  # also for 0: it drops the recorded history
        self.length -= to_crop

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Forget all that is read within the block. For a state of width 1."""
        length = self.length
        saved = self._save()
        yield
        self._restore(saved, length)

    def _save(self) -> Any:
        """A copy of the cache that shares its growing layers, since those can be cropped."""
        shared = {id(layer): layer for layer in self._growing_layers()}
        return copy.deepcopy(self.cache, memo=shared)

    def _restore(self, saved: Any, length: int) -> None:
        """Go back to a cache that was saved after `length` tokens."""
        self.cache = saved
        for layer in self._growing_layers():
            layer.crop(length - self.length)
        self.length = length

    def _growing_layers(self) -> list[GrowingLayer]:
        return [layer for layer in self.cache.layers if isinstance(layer, GrowingLayer)]

    def _recurrent_layers(self) -> list[Any]:
        layers = self.cache.layers
        return [layer for layer in layers if isinstance(layer, LinearAttentionCacheLayerMixin)]

    def _recorded_every_state(self, width: int) -> bool:
        """Whether each recurrent layer holds its state after each of the last `width` tokens."""
        for layer in self._recurrent_layers():
            for index, in_use in layer.is_recurrent_states_initialized.items():
                if in_use and len(layer.recurrent_states_history[index]) < width:
                    return False
        return True

    def _read_chunk(self, tokens: Sequence[int], logit_rows: int) -> Chunk:
        logits, features = self._read(torch.tensor(tokens), keep=max(1, logit_rows))
        if logit_rows == 0:
            logits = logits[:0].clone()  # a view would keep the pass's logits alive
        return Chunk(tokens, features, logits)

    def _read(self, ids: Tensor, keep: int) -> tuple[Tensor, Tensor | None]:
        device = self.target.device
        positions = torch.arange(self.length, self.length + len(ids), device=device)
        logits, features = self.target.forward(
            ids[None].to(device), self.cache, self.layer_ids, keep, position_ids=positions[None]
        )
        self.length += len(ids)
        return logits[0], None if features is None else features[0]

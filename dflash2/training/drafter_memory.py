"""The memory that training a drafter takes, worked out from its config.

The factors count the tensors that autograd keeps. Tests hold them to a meter of live tensors.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import nn

from dflash2.model.config import DrafterConfig
from dflash2.model.drafter import Drafter
from dflash2.training.answers import SOFT_LABELS
from dflash2.training.batches import LENGTH_MULTIPLE, scored_count
from dflash2.training.loss import ANCHORS_AT_ONCE
from dflash2.training.optimizer import is_for_muon
from dflash2.training.recipe import SEEDED_TABLES, drafter_to_train
from dflash2.training.trainer import FREQUENT_TOKENS

_FULL = 4  # bytes in float32, in which weights, gradients and the optimisers' states are held
_HALF = 2  # in bfloat16, in which features are stored


@dataclass(frozen=True)
class Need:
    """Bytes on the device that does some work, and beside them in the computer's main memory."""

    device: int
    host: int


@dataclass(frozen=True, kw_only=True)
class DrafterMemory:
    """What each part of a training needs. Of the target, only its embedding and head are left."""

    config: DrafterConfig
    start: Drafter | None  # the drafter to start from, whose shapes alone are read
    target_dtype: torch.dtype
    autocast: bool  # products are taken in bfloat16
    fused_attention: bool  # or else attention keeps its scores, and keys for every head

    @cached_property
    def _drafter(self) -> Drafter:
        with torch.device("meta"):
            return drafter_to_train(self.config, self.start)

    @cached_property
    def _trained(self) -> dict[str, int]:
        """The number of values in each tensor that is trained."""
        named = self._drafter.named_parameters()
        return {name: weight.numel() for name, weight in named if weight.requires_grad}

    @property
    def weights(self) -> int:
        return _bytes_of(self._drafter)

    @property
    def gradients(self) -> int:
        return _FULL * sum(self._trained.values())

    @property
    def optimizer_state(self) -> int:
        """Muon holds one value for each weight, and AdamW two."""
        sizes = (size if is_for_muon(name) else 2 * size for name, size in self._trained.items())
        return _FULL * sum(sizes)

    @property
    def target_head(self) -> int:
        return 0 if self._drafter.lm_head is not None else self._target_embedding

    def setting_up(self) -> Need:
        """The drafter is built in main memory, and a saved state is read there."""
        start_tensors = {} if self.start is None else self.start.state_dict()
        start = 0 if self.start is None else _bytes_of(self.start)
        seeding = 0
        if any(name in self._trained and name not in start_tensors for name in SEEDED_TABLES):
            seeding = _FULL * self.config.vocab_size * self.config.hidden_size
        building = start + self.weights + max(seeding, 2 * _FULL * self._trained["fc.weight"])
        restoring = self.weights + self.optimizer_state
        return Need(self._resident, self._target_embedding + max(building, restoring))

    def step(self, answers: int, tokens: int, anchors: int) -> Need:
        """A step whose passes take so many `answers`, of up to `tokens` with their prompts."""
        layers = self.config.num_hidden_layers
        rows = anchors * (self.config.slots() + 1)  # of one answer's blocks
        tokens += LENGTH_MULTIPLE
        # A tensor's gradient is whole, and may be cast, before it joins that of earlier passes.
        new_gradient = 2 * _FULL * max(self._trained.values())
        one_pass = (
            self._cast_weights
            + answers * tokens * self._per_context_token(layers)
            + answers * rows * layers * self._per_block_row
            + answers * self._attention(rows, tokens, layers)
            + self._scoring(answers * anchors * self.config.slots())
            + new_gradient
        )
        largest_matrix = max(size for name, size in self._trained.items() if is_for_muon(name))
        update = 6 * _FULL * largest_matrix  # Muon's copies of a matrix
        # A batch is read, joined and padded; a drafter is saved in 16 bits.
        host = max(3 * answers * tokens * _HALF * self._feature_width, self.weights // 2)
        device = self._resident + self.gradients + max(one_pass, update)
        return Need(device, self._target_embedding + host)

    def measuring(self, tokens: int) -> Need:
        """Acceptance on one answer of up to `tokens`, which scores the whole vocabulary."""
        config = self.config
        tokens += LENGTH_MULTIPLE
        rows = ANCHORS_AT_ONCE * (config.slots() + 1)
        outputs = config.draft_vocab_size or config.vocab_size
        reshapes_logits = (
            config.markov_rank or config.final_logit_softcapping or config.output_multiplier != 1
        )
        logits = ANCHORS_AT_ONCE * config.slots() * outputs * _FULL * (3 if reshapes_logits else 1)
        casts_head = self._drafter.lm_head is not None or self.target_dtype != torch.bfloat16
        cast_head = self._cast_bytes * outputs * config.hidden_size if casts_head else 0
        device = (
            self._resident
            + self._cast_weights
            + cast_head
            + tokens * self._per_context_token(layers=1)
            + rows * self._per_block_row
            + self._attention(rows, tokens, layers=1)
            + logits
        )
        return Need(device, self._target_embedding + 3 * tokens * _HALF * self._feature_width)

    @property
    def _resident(self) -> int:
        """What stays on the device between steps."""
        return self.target_head + self.weights + self.optimizer_state

    @property
    def _target_embedding(self) -> int:
        return self.config.vocab_size * self.config.hidden_size * self.target_dtype.itemsize

    @property
    def _feature_width(self) -> int:
        return len(self.config.target_layer_ids) * self.config.hidden_size

    @property
    def _cast_bytes(self) -> int:
        """What a value's copy for a product takes."""
        return _HALF if self.autocast else 0

    @property
    def _product_bytes(self) -> int:
        """What a value of a product's result takes."""
        return _HALF if self.autocast else _FULL

    @property
    def _cast_weights(self) -> int:
        layers = (module for module in self._drafter.modules() if isinstance(module, nn.Linear))
        sizes = (layer.weight.numel() for layer in layers if layer.weight.requires_grad)
        return self._cast_bytes * sum(sizes)

    def _per_context_token(self, layers: int) -> int:
        """What a token of the context takes, while the activations of so many layers are held."""
        config = self.config
        keys = config.num_key_value_heads * config.head_dim
        features = (_HALF + _FULL) * self._feature_width  # as stored or cast, and scaled
        hidden = 3 * _FULL * config.hidden_size  # before, within and after its norm
        cached = 2 * _FULL * keys * config.num_hidden_layers
        activations = 2 * self._cast_bytes * config.hidden_size + 3 * _FULL * keys
        return features + hidden + cached + layers * activations

    @property
    def _per_block_row(self) -> int:
        """The activations of one row of a block, in one layer."""
        config = self.config
        heads = (config.num_attention_heads + config.num_key_value_heads) * config.head_dim
        hidden_copies = 7
        if config.method == "dflash2":
            hidden_copies += 4 * config.conv_kernel_size + 4
        mlp = 4 * self._product_bytes * config.intermediate_size
        return _FULL * (hidden_copies * config.hidden_size + 4 * heads) + mlp

    def _attention(self, rows: int, tokens: int, layers: int) -> int:
        """The attention of one answer's `rows`, held for so many layers and worked on in one."""
        config = self.config
        per_key = (layers + 1) * rows  # the mask
        if not self.fused_attention:
            scores = (layers + 1.5) * rows
            repeated = (2 * layers + 1) * config.head_dim  # keys and values, for every head
            per_key += int(config.num_attention_heads * (scores + repeated))
        return _FULL * per_key * (tokens + rows)

    def _scoring(self, slots: int) -> int:
        """The loss of so many slots, over the scored part of the vocabulary."""
        config = self.config
        scored = scored_count(FREQUENT_TOKENS + slots * (1 + SOFT_LABELS), config.vocab_size)
        head_rows = scored * config.hidden_size * (_FULL + self._cast_bytes)
        candidates = slots * config.selector_top_k * (config.selector_rank + 1 + SOFT_LABELS)
        return head_rows + 4 * _FULL * slots * scored + 3 * _FULL * candidates


def _bytes_of(drafter: Drafter) -> int:
    return _FULL * sum(weight.numel() for weight in drafter.parameters())

"""What DFlash, DFlash2 and DSpark share: one pass of a backbone gives every slot's logits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dflash2.hooks import Hooks
from dflash2.model.ablation import MeanFeatures
from dflash2.model.devices import without_cudnn_attention
from dflash2.model.drafter import Context, Drafter
from dflash2.model.target import Target
from dflash2.proposers.interface import DEFAULT_TOP_K, Draft, Lattice
from dflash2.sampling import top
from dflash2.settings import Settings


@dataclass(frozen=True)
class BlockProposer(ABC):
    """The base of a method that drafts a whole block in one pass of a `Drafter`."""

    drafter: Drafter
    ablated_layer: int | None = None  # the target layer whose features are replaced by their mean

    @property
    def layer_ids(self) -> Sequence[int]:
        return self.drafter.config.target_layer_ids

    def slots(self, block_size: int | None) -> int:
        return self.drafter.config.slots(block_size)

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> "BlockSession":
        context = self.drafter.new_context()
        mean = None
        if self.ablated_layer is not None:
            mean = MeanFeatures(self.layer_ids, self.ablated_layer)
        return BlockSession(self, target, settings, generator, hooks, context, mean)

    @abstractmethod
    def choose(
        self,
        anchor: Tensor,
        hidden: Tensor,
        logits: Tensor,
        settings: Settings,
        generator: torch.Generator,
    ) -> Draft:
        """A path, from the slots' hidden rows [..., S, H] and their logits [..., S, V]."""

    @abstractmethod
    def q_after(self, draft: Draft, previous: Tensor, settings: Settings) -> Tensor:
        """The chance [..., S, C] of drawing each choice, had each slot followed `previous`."""

    def lattice(self, draft: Draft) -> Lattice:
        return Lattice.of(draft, self.best_columns(draft))

    def best_columns(self, draft: Draft) -> Tensor:
        """The columns [..., S, K] of the choices that a lattice shows: here, each slot's top K."""
        assert draft.unary is not None
        k = min(self.drafter.config.selector_top_k or DEFAULT_TOP_K, draft.unary.shape[-1])
        _, columns = top(draft.unary, k)
        return columns


@dataclass(frozen=True)
class BlockSession:
    """A block drafter's state for one text."""

    proposer: BlockProposer
    target: Target
    settings: Settings
    generator: torch.Generator
    hooks: Hooks
    context: Context
    mean: MeanFeatures | None

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        assert features is not None
        if self.mean is not None:
            features = self.mean.put_in(features)
        self.proposer.drafter.extend(self.context, features[None])

    def propose(self, anchor: Tensor, slots: int) -> Draft:
        drafter = self.proposer.drafter
        anchor = anchor.to(drafter.device)
        with without_cudnn_attention():
            hidden = drafter(self.target, self.context, anchor.view(1, 1), slots, None, self.hooks)
        hidden = hidden[0, 0]
        self.hooks.fire("backbone", hidden)
        logits = drafter.logits(self.target, hidden)
        self.hooks.fire("head", logits)
        return self.proposer.choose(anchor, hidden, logits, self.settings, self.generator)

    def rows_at(
        self, anchors: Tensor, positions: Tensor, slots: int, first: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """Hidden rows [A, S, H] and logits [A, S, V] at A anchors within the tokens so far.

        If `first` is given, the whole block is drafted but only that many slots are returned.
        """
        drafter = self.proposer.drafter
        with without_cudnn_attention():
            hidden = drafter(self.target, self.context, anchors[None], slots, positions[None])
        hidden = hidden[0, :, :first].contiguous()
        return hidden, drafter.logits(self.target, hidden)

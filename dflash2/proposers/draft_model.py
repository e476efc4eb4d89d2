"""Classic speculative decoding: a small language model drafts one token at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import ConfigDict, Field
from torch import Tensor

from dflash2.hooks import Hooks
from dflash2.model.target import Target
from dflash2.proposers.interface import DEFAULT_TOP_K, Draft, Lattice, SimpleProposer
from dflash2.rollback import TargetState
from dflash2.sampling import pick, probability_of, top
from dflash2.settings import MAX_BLOCK_SIZE, Settings

_SCORED_AT_ONCE = 64  # positions, each with a distribution over the whole vocabulary


class DraftModel(SimpleProposer):
    """The proposer that drafts with a small language model.

    Its tokenizer must be the target's. Either may pad its vocabulary past the other's.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    model: Target = Field(exclude=True)
    vocabulary: int = Field(exclude=True)  # the number of ids that both models have
    block_size: int = Field(5, ge=1, le=MAX_BLOCK_SIZE)

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> "DraftModelSession":
        state = TargetState(self.model, (), width=1)
        return DraftModelSession(self, settings, generator, state, text=[])

    def lattice(self, draft: Draft) -> Lattice:
        """Each slot's top K after the path's own token. There are no transition scores."""
        assert draft.unary is not None
        _, best = top(draft.unary, min(DEFAULT_TOP_K, self.vocabulary))
        return Lattice.of(draft, best)

    @property
    def context(self) -> float:
        """The most tokens that the model can read."""
        return getattr(self.model.config, "max_position_embeddings", None) or float("inf")

    def read(self, state: TargetState, ids: Tensor, keep: int = 1) -> Tensor:
        """Read more tokens, and return the last logits [keep, V] over the shared vocabulary."""
        logits, _ = state.prefill(ids.clamp(max=self.vocabulary - 1), keep)
        return logits[:, : self.vocabulary]

    def q_along(self, text: Sequence[int], start: int, settings: Settings) -> Tensor:
        """The chance of drawing each token after position `start`, from the text before it."""
        state = TargetState(self.model, (), width=1)
        ids = torch.tensor(text)
        q = torch.zeros(len(text) - start - 1)
        end = int(min(len(text) - 1, self.context))
        for first in range(start, end, _SCORED_AT_ONCE):
            last = min(first + _SCORED_AT_ONCE, end)
            logits = self.read(state, ids[state.length : last], last - first)
            wanted = ids[first + 1 : last + 1].to(logits.device)
            chances = probability_of(wanted.clamp(max=self.vocabulary - 1), logits, settings)
            q[first - start : last - start] = (chances * (wanted < self.vocabulary)).cpu()
        return q


@dataclass
class DraftModelSession:
    """A draft model's state for one text."""

    proposer: DraftModel
    settings: Settings
    generator: torch.Generator
    state: TargetState
    text: list[int]
    logits: Tensor | None = None  # after the last token that was read

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        self.text += tokens

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        """Draft one token at a time. Past the model's own context limit, draft nothing."""
        slots = int(min(slots, self.proposer.context - len(self.text)))
        if slots < 1:
            return None
        unread = [*self.text, int(anchor)][self.state.length :]
        if unread:
            self.logits = self.proposer.read(self.state, torch.tensor(unread))
        assert self.logits is not None
        sample = self.settings.samples_drafts
        logit_rows = [self.logits]
        tokens = []
        q_rows = []
        with self.state.tentatively():
            for slot in range(slots):
                token, q = pick(logit_rows[-1], self.settings, self.generator, sample)
                tokens.append(token)
                if q is not None:
                    q_rows.append(q)
                if slot < slots - 1:
                    logit_rows.append(self.proposer.read(self.state, token))
        logits = torch.cat(logit_rows)
        path = torch.cat(tokens)
        return Draft(
            anchor=anchor,
            hidden=None,
            path=path,
            choices=torch.arange(logits.shape[-1], device=logits.device).expand_as(logits),
            columns=path,
            unary=logits,
            walked=logits,
            q=torch.cat(q_rows) if q_rows else None,
        )

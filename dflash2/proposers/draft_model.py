"""Classic speculative decoding: a small language model drafts one token at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import ConfigDict, Field
from torch import Tensor

from dflash2.hooks import Hooks
from dflash2.model.target import Target
from dflash2.proposers.block import DEFAULT_TOP_K
from dflash2.proposers.interface import Draft, Lattice, SimpleProposer
from dflash2.rollback import TargetState
from dflash2.sampling import pick, probability_of, top
from dflash2.settings import MAX_BLOCK_SIZE, Settings

_CHUNK = 64


class DraftModel(SimpleProposer):
    """Its tokenizer must be the target's. Either may pad its vocabulary past the other's."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    model: Target = Field(exclude=True)
    vocabulary: int = Field(exclude=True)  # the ids that both models have
    block_size: int = Field(5, ge=1, le=MAX_BLOCK_SIZE)

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> "DraftModelSession":
        return DraftModelSession(self, settings, generator, TargetState(self.model, (), 1), [])

    def lattice(self, draft: Draft) -> Lattice:
        """A slot's candidates are those after the path's own token, so there are no transitions."""
        assert draft.unary is not None
        return Lattice.of(draft, top(draft.unary, min(DEFAULT_TOP_K, self.vocabulary))[1])

    @property
    def context(self) -> float:
        return getattr(self.model.config, "max_position_embeddings", None) or float("inf")

    def read(self, state: TargetState, ids: Tensor, keep: int = 1) -> Tensor:
        """The last logits [keep, V]."""
        return state.prefill(ids.clamp(max=self.vocabulary - 1), keep)[0][:, : self.vocabulary]

    def q_along(self, text: Sequence[int], start: int, settings: Settings) -> Tensor:
        """The chance of drawing each token after position `start`, from the text before it."""
        state, ids = TargetState(self.model, (), 1), torch.tensor(text)
        q, end = torch.zeros(len(text) - start - 1), int(min(len(text) - 1, self.context))
        for first in range(start, end, _CHUNK):
            last = min(first + _CHUNK, end)
            logits = self.read(state, ids[state.length : last], last - first)
            wanted = ids[first + 1 : last + 1].to(logits.device)
            own = probability_of(wanted.clamp(max=self.vocabulary - 1), logits, settings)
            q[first - start : last - start] = (own * (wanted < self.vocabulary)).cpu()
        return q


@dataclass
class DraftModelSession:
    proposer: DraftModel
    settings: Settings
    generator: torch.Generator
    state: TargetState
    text: list[int]
    logits: Tensor | None = None  # after the last token that was read

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        self.text += tokens

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        """Past its own context it drafts nothing."""
        proposer, state, settings = self.proposer, self.state, self.settings
        if (slots := int(min(slots, proposer.context - len(self.text)))) < 1:
            return None
        if unread := [*self.text, int(anchor)][state.length :]:
            self.logits = proposer.read(state, torch.tensor(unread))
        assert self.logits is not None
        rows, picks = [self.logits], []
        with state.tentatively():
            while True:
                picks.append(pick(rows[-1], settings, self.generator, settings.samples_drafts))
                if len(picks) == slots:
                    break
                rows.append(proposer.read(state, picks[-1][0]))
        logits, path = torch.cat(rows), torch.cat([token for token, _ in picks])
        drawn = [q for _, q in picks if q is not None]
        choices = torch.arange(logits.shape[-1], device=logits.device).expand_as(logits)
        q = torch.cat(drawn) if drawn else None
        return Draft(anchor, None, path, choices, path, logits, logits, q)

"""Drafting on a text that is already known, and reading it back as plain decoding would."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from dflash2.hooks import Hooks
from dflash2.proposers.interface import Draft, Proposer
from dflash2.rollback import TargetState
from dflash2.settings import Settings
from dflash2.target import Target

_CHUNK = 1024


class TeacherForcing:
    """Greedy drafts at rising anchor positions. The target reads the text once, in chunks."""

    def __init__(self, target: Target, proposer: Proposer, text: Sequence[int], selector: bool):
        settings = Settings(selector=selector)
        self._session = proposer.start(target, settings, torch.Generator(), Hooks())
        self._state = TargetState(target, proposer.layer_ids, width=1)
        self._text, self._given = text, 0  # how much of the text the session has
        self._unread = torch.empty(0)  # features past that point

    @torch.inference_mode()
    def draft(self, position: int, slots: int) -> Draft | None:
        while self._given < position:
            features = self._features(position - self._given) if self._state.layer_ids else None
            end = position if features is None else self._given + len(features)
            self._session.extend(self._text[self._given : end], features)
            self._given = end
        return self._session.propose(torch.tensor(self._text[position]), slots)

    def _features(self, most: int) -> Tensor:
        if len(self._unread) == 0:
            start = self._state.length
            features = self._state.prefill(torch.tensor(self._text[start : start + _CHUNK]))[1]
            assert features is not None
            self._unread = features
        taken, self._unread = self._unread[:most], self._unread[most:]
        return taken


@torch.inference_mode()
def plain_logits(target: Target, prompt: Sequence[int], output: Sequence[int]) -> Iterator[Tensor]:
    """The logits [V] before each output token, from the one-token passes of plain decoding."""
    state = TargetState(target, (), width=1)
    yield state.prefill(torch.tensor(prompt))[0][0]
    for token in output[:-1]:
        yield state.verify(torch.tensor([token]))[0][0]

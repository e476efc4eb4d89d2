"""Drafting on a text that is already known, and reading it back as plain decoding would."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from dflash2.drafter import Drafter
from dflash2.drafting import Draft, propose
from dflash2.hooks import Hooks
from dflash2.rollback import TargetState
from dflash2.settings import Settings
from dflash2.target import Target

_CHUNK = 1024


class TeacherForcing:
    """Greedy drafts at rising anchor positions. The target reads the text once, in chunks."""

    def __init__(self, target: Target, drafter: Drafter, text: Sequence[int], selector: bool):
        self.target, self.drafter, self.text = target, drafter, torch.tensor(text)
        self._settings = Settings(selector=selector)
        self._state = TargetState(target, drafter.config.target_layer_ids, width=1)
        self._context = drafter.new_context()
        self._unread = torch.empty(0)  # features that the drafter has not been given yet

    @torch.inference_mode()
    def draft(self, position: int, slots: int) -> Draft:
        while missing := position - self._context[0].get_seq_length():
            if len(self._unread) == 0:
                start = self._state.length
                features = self._state.prefill(self.text[start : start + _CHUNK])[1]
                assert features is not None
                self._unread = features
            self.drafter.extend(self._context, self._unread[None, :missing])
            self._unread = self._unread[missing:]
        return propose(
            self.target,
            self.drafter,
            self._context,
            self.text[position],
            slots,
            self._settings,
            torch.Generator(),
            Hooks(),
        )


@torch.inference_mode()
def plain_logits(target: Target, prompt: Sequence[int], output: Sequence[int]) -> Iterator[Tensor]:
    """The logits [V] before each output token, from the one-token passes of plain decoding."""
    state = TargetState(target, (), width=1)
    yield state.prefill(torch.tensor(prompt))[0][0]
    for token in output[:-1]:
        yield state.verify(torch.tensor([token]))[0][0]

"""Drafting on a text that is already known, and reading it back as plain decoding would."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from dflash2.hooks import Hooks
from dflash2.model.target import Target
from dflash2.penalties import Penalties
from dflash2.proposers.interface import Draft, Proposer
from dflash2.rollback import TargetState
from dflash2.settings import Settings


class TeacherForcing:
    """Greedy drafts at rising anchor positions. The target reads the text once, in chunks.

    With `with_logits`, its logits of the answer are kept until the drafts have passed them.
    """

    def __init__(
        self,
        target: Target,
        proposer: Proposer,
        text: Sequence[int],
        prompt_length: int,
        selector: bool,
        with_logits: bool = False,
    ) -> None:
        self.hooks = Hooks()
        settings = Settings(selector=selector)
        self.session = proposer.start(target, settings, torch.Generator(), self.hooks)
        self._state = TargetState(target, proposer.layer_ids, width=1)
        self._text = text
        self._given = 0  # how much of the text the session has
        keep = len(text) - prompt_length if with_logits else 0
        self._chunks = self._state.read_in_chunks(text, keep, prompt_length)
        # Both end where the target has stopped reading.
        self._features: Tensor | None = None
        self._logits: Tensor | None = None

    @torch.inference_mode()
    def draft(self, position: int, slots: int) -> Draft | None:
        """The draft whose anchor is the token at `position`."""
        self.advance(position)
        return self.session.propose(torch.tensor(self._text[position]), slots)

    @torch.inference_mode()
    def advance(self, position: int) -> None:
        """Give the session the text before this position."""
        while self._given < position:
            features = self._take(position - self._given) if self._state.layer_ids else None
            end = position if features is None else self._given + len(features)
            self.session.extend(self._text[self._given : end], features)
            self._given = end

    @torch.inference_mode()
    def logits(self, position: int, count: int) -> Tensor:
        """The target's logits [count, V] after each of `count` tokens from `position` on."""
        while self._state.length < position + count:
            self._read()
        assert self._logits is not None
        self._logits = self._logits[position - self._state.length :]
        return self._logits[:count]

    def _take(self, most: int) -> Tensor:
        """Hand over the features of at most so many of the next positions."""
        if self._state.length == self._given:
            self._read()
        assert self._features is not None
        taken, self._features = self._features[:most], self._features[most:]
        return taken

    def _read(self) -> None:
        """Have the target read the next chunk."""
        chunk = next(self._chunks)
        self._features = _joined(self._features, chunk.features)
        self._logits = _joined(self._logits, chunk.logits)


def _joined(held: Tensor | None, new: Tensor | None) -> Tensor | None:
    return new if held is None or new is None else torch.cat([held, new])


@torch.inference_mode()
def plain_logits(
    target: Target,
    prompt: Sequence[int],
    output: Sequence[int],
    settings: Settings = Settings(),  # noqa: B008 (frozen)
) -> Iterator[Tensor]:
    """The logits [V] before each output token, penalties applied, from one-token passes."""
    state = TargetState(target, (), width=1)
    penalties = Penalties(settings, prompt)
    for index in range(len(output)):
        if index == 0:
            logits, _ = state.prefill(torch.tensor(prompt))
        else:
            previous = [output[index - 1]]
            logits, _ = state.verify(torch.tensor(previous))
            penalties.commit(previous)
        penalized = penalties.apply(logits)
        yield (logits if penalized is None else penalized)[0]

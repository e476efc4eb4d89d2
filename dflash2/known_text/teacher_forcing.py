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

_CHUNK, _CHUNK_WITH_LOGITS = 1024, 256


class TeacherForcing:
    """Greedy drafts at rising anchor positions. The target reads the text once, in chunks.

    From position `logits_from` on, its logits are kept until the drafts have passed them.
    """

    def __init__(
        self,
        target: Target,
        proposer: Proposer,
        text: Sequence[int],
        selector: bool,
        logits_from: int | None = None,
    ) -> None:
        settings, self.hooks = Settings(selector=selector), Hooks()
        self.session = proposer.start(target, settings, torch.Generator(), self.hooks)
        self._state = TargetState(target, proposer.layer_ids, width=1)
        self._text, self._given = text, 0  # how much of the text the session has
        self._logits_from = len(text) if logits_from is None else logits_from
        # Both end where the target has stopped reading.
        self._features: Tensor | None = None
        self._logits: Tensor | None = None

    @torch.inference_mode()
    def draft(self, position: int, slots: int) -> Draft | None:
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
        """The target's logits [count, V] after the token at `position`, and after the next."""
        while self._state.length < position + count:
            self._read()
        assert self._logits is not None
        self._logits = self._logits[position - self._state.length :]
        return self._logits[:count]

    def _take(self, most: int) -> Tensor:
        if self._state.length == self._given:
            self._read()
        assert self._features is not None
        taken, self._features = self._features[:most], self._features[most:]
        return taken

    def _read(self) -> None:
        start = self._state.length
        end = min(start + _CHUNK, max(start, self._logits_from) + _CHUNK_WITH_LOGITS)
        ids = torch.tensor(self._text[start:end])
        wanted = start + len(ids) - max(start, self._logits_from)
        logits, features = self._state.prefill(ids, max(1, wanted))
        self._features = _joined(self._features, features)
        if wanted > 0:
            self._logits = _joined(self._logits, logits)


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
    state, penalties = TargetState(target, (), width=1), Penalties(settings, prompt)
    for index in range(len(output)):
        last = output[index - 1 : index] if index else []
        logits, _ = (
            state.verify(torch.tensor(last)) if last else state.prefill(torch.tensor(prompt))
        )
        penalties.commit(last)
        penalized = penalties.apply(logits)
        yield (logits if penalized is None else penalized)[0]

"""A user's own method as a proposer that the decode loop can trust."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from operator import index
from typing import Any

import torch
from torch import Tensor

from dflash2 import user_code
from dflash2.errors import UserError
from dflash2.hooks import Hooks
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.proposers.draft_checks import DrawWatch, check_lattice, checked_draft
from dflash2.proposers.interface import Draft, Lattice, Proposer, Session, as_draft, as_proposer
from dflash2.settings import MAX_BLOCK_SIZE, Settings
from dflash2.user_code import UserCodeError, running


class OwnProposer(Proposer):
    """A function `(tokens, slots)` or a proposer, with all that it gives checked.

    Of a proposer, only `start` is required. Any fault is a `UserCodeError` with the user's line.
    """

    def __init__(self, method: Any, name: str) -> None:
        self.method = method
        self.subject = f"The method {name}"
        self._vocabulary = 0  # the target's, once a text has begun
        if not hasattr(method, "start") and not callable(method):
            raise UserCodeError(
                f"{self.subject} must be a function of `tokens` and `slots`, or a proposer with "
                f"a `start` method. Its type is {type(method).__name__}."
            )

    @property
    def layer_ids(self) -> Sequence[int]:
        if not hasattr(self.method, "start"):
            return ()
        with running(self.subject):
            return [index(layer) for layer in getattr(self.method, "layer_ids", ())]

    def slots(self, block_size: int | None) -> int:
        own_slots = getattr(self.method, "slots", None)
        if not callable(own_slots):
            return super().slots(block_size)
        with running(self.subject, own_slots):
            count, place = user_code.call(own_slots, block_size)
        with self.checking("number of slots", place):
            if type(count) is not int or not 1 <= count <= MAX_BLOCK_SIZE:
                raise UserError(f"it must be from 1 to {MAX_BLOCK_SIZE}, not {count!r:.40}.")
        return count

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> Session:
        self._vocabulary = target.config.vocab_size
        if not hasattr(self.method, "start"):
            return _FunctionSession(self, settings, self._vocabulary)
        with running(self.subject, self.method.start):
            session, place = user_code.call(self.method.start, target, settings, generator, hooks)
        self._check_layers(target.config.num_hidden_layers)
        with self.checking("session", place):
            if not hasattr(session, "extend") or not hasattr(session, "propose"):
                raise UserError("`start` must return an object with `extend` and `propose`.")
        return _ProposerSession(self, settings, self._vocabulary, session=session)

    def lattice(self, draft: Draft) -> Lattice:
        own_lattice = getattr(self.method, "lattice", super().lattice)
        with running(self.subject, own_lattice):
            lattice, place = user_code.call(own_lattice, draft)
        with self.checking("lattice", place):
            check_lattice(lattice, draft, self._vocabulary)
        return lattice

    @contextmanager
    def checking(self, what: str, place: str) -> Iterator[None]:
        """Lay a refusal within the block to the thing that the method gave at this place."""
        try:
            yield
        except UserError as error:
            message = f"{self.subject} gave a wrong {what}{place}: " + error.message
            raise UserCodeError(message) from None

    def _check_layers(self, count: int) -> None:
        for layer in self.layer_ids:
            if not 0 <= layer < count:
                raise UserCodeError(
                    f"{self.subject} has {layer} in its `layer_ids`, but the target's layers run "
                    f"from 0 to {count - 1}."
                )


def proposer_for(drafter: Any) -> Proposer:
    """The proposer of a loaded drafter, of a function, or of a proposer that lacks some parts."""
    is_whole = all(hasattr(drafter, part) for part in ("layer_ids", "slots", "start"))
    if is_whole or isinstance(drafter, Drafter):
        return as_proposer(drafter)
    return OwnProposer(drafter, getattr(drafter, "__name__", type(drafter).__name__))


@dataclass
class _CheckedSession:
    """What the sessions of both forms share: asking for a draft, and checking it."""

    proposer: OwnProposer
    settings: Settings
    vocabulary: int
    draws: DrawWatch = field(default_factory=DrawWatch)

    def draft_from(
        self, propose: Callable[..., Any], text: object, anchor: Tensor, slots: int
    ) -> Draft | None:
        """Call `propose(text, slots)`, and make a draft of what it gives."""
        with running(self.proposer.subject, propose):
            given, place = user_code.call(propose, text, slots)
            if isinstance(given, Iterator):  # a generator's lines run only now
                given = list(given)
        with self.proposer.checking("draft", place):
            draft = as_draft(given)
            if draft is None:
                return None
            draft = checked_draft(draft, slots, self.vocabulary)
            if not self.settings.samples_drafts:
                draft = _as_certain(draft)
            elif draft.q is not None:
                self.draws.see(draft.q, draft.columns)
        return replace(draft, anchor=anchor.to(draft.path.device))


def _as_certain(draft: Draft) -> Draft:
    """The draft without its q, which is lossless however its path was chosen.

    If it has no logits, the logarithm of q stands for them, so that its ranking is still shown.
    """
    if draft.q is not None and draft.unary is None:
        logits = draft.q.clamp(min=torch.finfo(draft.q.dtype).tiny).log()
        draft = replace(draft, unary=logits, walked=logits)
    return replace(draft, q=None)


@dataclass
class _FunctionSession(_CheckedSession):
    """The text so far, of which a function gets a copy at each step."""

    text: list[int] = field(default_factory=list)

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        self.text += tokens

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        return self.draft_from(self.proposer.method, [*self.text, int(anchor)], anchor, slots)


@dataclass(kw_only=True)
class _ProposerSession(_CheckedSession):
    """A user's session, which gets copies of what the loop goes on to use."""

    session: Session

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        with running(self.proposer.subject, self.session.extend):
            self.session.extend(list(tokens), features)

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        return self.draft_from(self.session.propose, anchor.clone(), anchor, slots)

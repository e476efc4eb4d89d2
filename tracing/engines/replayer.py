"""The steps of a drafter along a text that is already known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dflash2.decode import length_limit
from dflash2.known_text.teacher_forcing import TeacherForcing
from dflash2.model.target import Target
from dflash2.penalties import Penalties
from dflash2.proposers.interface import Draft, Proposer
from dflash2.sampling import distribution
from dflash2.settings import Settings
from dflash2.verification import Verification
from tracing.engines.interface import ReplayedStep
from tracing.engines.recorder import lattice_tensors, target_tensors, to_host
from tracing.engines.steps import build_step
from tracing.format.consistency import matching_prefix


@dataclass(frozen=True)
class _Drafted:
    """A draft, judged by the text."""

    draft: Draft | None
    path: list[int]
    ahead: Sequence[int]  # the text at the verified slots
    accepted: int
    length: int  # the tokens that a run would commit: none past the text's end


@torch.inference_mode()
def replayed_steps(
    target: Target,
    proposer: Proposer,
    text: Sequence[int],
    start: int,
    anchors: Sequence[int] | None,
    settings: Settings,
    with_target: bool,
) -> Iterator[ReplayedStep]:
    """Draft along `text`, and judge each draft by it. `Engine.replay` explains the arguments."""
    forcing = TeacherForcing(target, proposer, text, start, settings.selector, with_target)
    slots = proposer.slots(settings.block_size)
    limit = max(len(text), length_limit(target, start, settings.max_new_tokens))
    last = len(text) - 1

    def drafted_at(position: int) -> _Drafted:
        draft = forcing.draft(position, min(slots, limit - position - 1))
        path = [] if draft is None else draft.path.tolist()
        ahead = text[position + 1 : position + 1 + len(path[: settings.verify])]
        accepted = matching_prefix(path, ahead)
        return _Drafted(draft, path, ahead, accepted, length=min(accepted + 1, last - position))

    penalties = Penalties(settings, text[:start])
    penalties.commit(text[start : start + 1])
    # With anchors, a step ends at the next one, and the last step at the end of the text.
    step_ends = iter([*(anchors or ())[1:], last])
    position = start
    own_anchor = start
    while position < last:
        drafted = drafted_at(position)
        tensors = lattice_tensors(proposer, drafted.draft)
        end = position + drafted.length if anchors is None else next(step_ends)
        emitted = list(text[position + 1 : end + 1])
        if with_target:
            logits = forcing.logits(position, len(drafted.ahead) + 1)
            verdict = _verdict(logits, drafted, emitted[-1], penalties, settings)
            tensors |= target_tensors(verdict, tensors.get("ids"), settings)
            penalties.commit(emitted)
        step = build_step(
            to_host(tensors),
            position=position,
            anchor=text[position],
            path=drafted.path,
            verified=len(drafted.ahead),
            accepted=drafted.accepted,
            emitted=emitted,
        )
        # Both walks go up the text together, so the target reads it once and they share drafts.
        own_steps = []
        while own_anchor < end:
            own_draft = drafted if own_anchor == position else drafted_at(own_anchor)
            own_steps.append(own_draft.length)
            own_anchor += own_draft.length
        yield ReplayedStep(step, own_steps)
        position = end


def _verdict(
    logits: Tensor,
    drafted: _Drafted,
    token: int,
    penalties: Penalties,
    settings: Settings,
) -> Verification:
    """A step's verification, with the outcome that the text dictates.

    Every row of `logits` follows the text, also past a draft that left it.
    """
    penalized = penalties.apply(logits, torch.tensor(drafted.ahead, dtype=torch.long))
    judged = logits if penalized is None else penalized
    outcome = torch.tensor([[drafted.accepted], [token]], device=logits.device)
    if settings.temperature == 0:
        return Verification(logits, None, outcome[0], outcome[1], judged.argmax(-1))
    return Verification(logits, distribution(judged, settings), outcome[0], outcome[1])

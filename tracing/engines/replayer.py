"""The steps of a drafter along a text that is already known."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from dflash2.known_text.teacher_forcing import TeacherForcing
from dflash2.model.target import Target
from dflash2.penalties import Penalties
from dflash2.proposers.interface import Proposer
from dflash2.sampling import distribution
from dflash2.settings import Settings
from dflash2.verification import Verification
from tracing.engines.recorder import lattice_tensors, target_tensors, to_host
from tracing.engines.steps import build_step
from tracing.format.consistency import matching_prefix
from tracing.format.trace import Step


@torch.inference_mode()
def replayed_steps(
    target: Target,
    proposer: Proposer,
    text: Sequence[int],
    start: int,
    anchors: Sequence[int] | None,
    settings: Settings,
    with_target: bool,
) -> Iterator[Step]:
    """Draft along `text`, and judge each draft by it. `Engine.replay` explains the arguments."""
    logits_from = start if with_target else None
    forcing = TeacherForcing(target, proposer, text, settings.selector, logits_from)
    slots = proposer.slots(settings.block_size)
    limit = start + settings.max_new_tokens
    penalties = Penalties(settings, text[:start])
    penalties.commit(text[start : start + 1])
    # With anchors, a step ends at the next one, and the last step at the end of the text.
    step_ends = iter([*(anchors or ())[1:], len(text) - 1])
    position = start
    while position < len(text) - 1:
        draft = forcing.draft(position, min(slots, limit - position - 1))
        tensors = lattice_tensors(proposer, draft)
        path = [] if draft is None else draft.path.tolist()
        verified_drafts = path[: settings.verify]
        ahead = text[position + 1 : position + 1 + len(verified_drafts)]
        accepted = matching_prefix(path, ahead)
        end = position + accepted + 1 if anchors is None else next(step_ends)
        emitted = list(text[position + 1 : end + 1])
        if with_target:
            logits = forcing.logits(position, len(ahead) + 1)
            verdict = _verdict(logits, ahead, accepted, emitted[-1], penalties, settings)
            tensors |= target_tensors(verdict, tensors.get("ids"), settings)
            penalties.commit(emitted)
        yield build_step(
            to_host(tensors),
            position=position,
            anchor=text[position],
            path=path,
            verified=len(ahead),
            accepted=accepted,
            emitted=emitted,
        )
        position = end


def _verdict(
    logits: Tensor,
    ahead: Sequence[int],
    accepted: int,
    token: int,
    penalties: Penalties,
    settings: Settings,
) -> Verification:
    """A step's verification, with the outcome that the text dictates.

    Every row of `logits` follows the text, also past a draft that left it.
    """
    penalized = penalties.apply(logits, torch.tensor(ahead, dtype=torch.long))
    judged = logits if penalized is None else penalized
    outcome = torch.tensor([[accepted], [token]], device=logits.device)
    if settings.temperature == 0:
        return Verification(logits, None, outcome[0], outcome[1], judged.argmax(-1))
    return Verification(logits, distribution(judged, settings), outcome[0], outcome[1])

"""The speculative decode loop."""

from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.hooks import Hooks
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.penalties import Penalties
from dflash2.proposers.interface import Proposer, as_draft
from dflash2.proposers.own import proposer_for
from dflash2.rollback import TargetState
from dflash2.settings import Settings
from dflash2.stop_strings import Spelling, StopStrings
from dflash2.verification import rejection_sample


@dataclass(frozen=True)
class Commit:
    """What one pass of the target added. The prefill is the first; it has no path."""

    position: int
    """The anchor's index in prompt + output."""
    anchor: int
    """The anchor's id."""
    path: list[int]
    """The ids of the drafts that were verified."""
    accepted: int
    """How many of them were accepted, before any cut at a stop."""
    emitted: list[int]
    """The ids that the answer gains."""
    finish_reason: str | None
    """"stop" or "length" on the last commit, and None before it."""


@torch.inference_mode()
def generate(
    target: Target,
    drafter: Drafter | Proposer | Callable[[list[int], int], Any] | None,
    prompt: Sequence[int],
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    hooks: Hooks | None = None,
    stop_ids: Collection[int] | None = None,
    copy_and_replay: bool = False,
    spelling: Spelling | None = None,
) -> Generator[Commit, None, None]:
    """Yield a `Commit` for the prefill's token, and then one for each step.

    The prompt is token ids. With no drafter this is plain decoding. Only stop strings need
    `spelling`, which gives a token's bytes.
    """
    hooks = hooks or Hooks()
    stops = target.stop_ids if stop_ids is None else stop_ids
    limit = length_limit(target, len(prompt), settings.max_new_tokens)
    ending = _Ending(stops, StopStrings(settings.stop, spelling), limit)
    penalties = Penalties(settings, prompt)
    generator = torch.Generator(target.device).manual_seed(settings.seed)
    proposer = None if drafter is None else proposer_for(drafter)
    slots = proposer.slots(settings.block_size) if proposer else 0
    session = proposer.start(target, settings, generator, hooks) if proposer else None
    state = TargetState(target, proposer.layer_ids if proposer else (), slots + 1, copy_and_replay)

    for chunk in state.read_in_chunks(prompt):
        tokens, features, logits = chunk  # what the target has read, and the session not yet
        if session is not None and state.length < len(prompt):  # the first step gives it the last
            session.extend(tokens, features)
    anchor = rejection_sample(logits, None, settings, generator, penalties.apply(logits)).token
    commit = ending.commit(len(prompt) - 1, prompt[-1], [], 0, int(anchor))
    yield commit

    while commit.finish_reason is None:
        position = state.length
        hooks.fire("start", position)
        penalties.commit(commit.emitted)
        draft = None
        block = anchor
        if session is not None:
            session.extend(tokens, features)
            draft = as_draft(session.propose(anchor[0], min(slots, limit - position - 1)))
        if draft is not None:
            hooks.fire("draft", draft)
            draft = draft.first(settings.verify)
            block = torch.cat([anchor, draft.path.to(anchor.device)])
        logits, features = state.verify(block)
        hooks.fire("verify", logits)
        penalized = penalties.apply(logits, block[1:])
        verified = rejection_sample(logits, draft, settings, generator, penalized)
        hooks.fire("accept", verified)

        anchor = verified.token
        outcome = torch.cat([block, verified.accepted, anchor]).tolist()  # the one host transfer
        first, *path, accepted, token = outcome
        state.rollback(kept=accepted + 1)
        tokens = outcome[: accepted + 1]
        features = None if features is None else features[: accepted + 1]
        commit = ending.commit(position, first, path, accepted, token)
        hooks.fire("commit", commit)
        yield commit


def length_limit(target: Target, prompt_length: int, max_new_tokens: int) -> int:
    """The most tokens that prompt and output may have together."""
    context = getattr(target.config, "max_position_embeddings", None)
    if prompt_length == 0:
        raise UserError("The prompt is empty. Give the model some text to answer.")
    if context and prompt_length >= context:
        raise UserError(
            f"The prompt has {counted(prompt_length, 'token')}, but the target's context limit "
            f"is {context:,}, answer included. Shorten the prompt."
        )
    wanted = prompt_length + max_new_tokens
    return min(wanted, context) if context else wanted


@dataclass(frozen=True)
class _Ending:
    """What may end an answer, also in the middle of a step's tokens."""

    ids: Collection[int]
    strings: StopStrings
    limit: int

    def commit(
        self, position: int, anchor: int, path: list[int], accepted: int, token: int
    ) -> Commit:
        """The step's commit, with its tokens cut where the answer ends."""
        room = self.limit - position - 1
        emitted = [*path[:accepted], token][:room]
        end = self._stop_after(emitted)
        if end is not None:
            return Commit(position, anchor, path, accepted, emitted[:end], "stop")
        reason = "length" if len(emitted) == room else None
        return Commit(position, anchor, path, accepted, emitted, reason)

    def _stop_after(self, tokens: list[int]) -> int | None:
        """How many tokens to keep, if one of them is a stop id or completes a stop string."""
        for count, token in enumerate(tokens, 1):
            if token in self.ids:
                return self.strings.end(tokens[:count]) or count
        return self.strings.end(tokens)

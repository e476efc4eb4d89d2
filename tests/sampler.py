"""Many sampled answers from the real proposers and the real verification, at little cost."""

from functools import cache, partial

import torch

from dflash2 import Hooks, Target
from dflash2.penalties import Penalties
from dflash2.proposers.block import BlockSession
from dflash2.proposers.interface import as_proposer
from dflash2.verification import rejection_sample


class Sampler:
    """Takes the decode loop's steps, but reads each text only once, however often it is drawn."""

    def __init__(self, model, drafter, prompt, settings):
        self.target = Target(model)
        self.proposer = as_proposer(drafter)
        self.prompt = prompt
        self.settings = settings
        self.generator = torch.Generator().manual_seed(0)
        self.accepted = 0  # drafts, over all the answers so far
        self._logits = cache(self._read)
        self._drafting = cache(self._start_drafting)

    @torch.inference_mode()
    def answer(self):
        tokens = ()
        while len(tokens) < self.settings.max_new_tokens:
            tokens += self._step(tokens)
        return tokens[: self.settings.max_new_tokens]

    def _step(self, answer):
        draft = self._drafting(answer)() if answer else None
        path = [] if draft is None else draft.path.tolist()
        logits = self._logits((*answer, *path))[-len(path) - 1 :]
        penalties = Penalties(self.settings, self.prompt)
        penalties.commit(answer)
        penalized = penalties.apply(logits, torch.tensor(path, dtype=torch.long))
        verdict = rejection_sample(logits, draft, self.settings, self.generator, penalized)
        self.accepted += int(verdict.accepted)
        return (*path[: int(verdict.accepted)], int(verdict.token))

    def _read(self, answer):
        return self.target.model(torch.tensor([[*self.prompt, *answer]])).logits[0]

    def _start_drafting(self, answer):
        """Give a function that draws a new draft after this answer each time it is called."""
        ids = torch.tensor([*self.prompt, *answer])
        slots = self.settings.max_new_tokens - len(answer)
        features = self.target.forward(ids[None, :-1], None, self.proposer.layer_ids, 1)[1]
        session = self.proposer.start(self.target, self.settings, self.generator, Hooks())
        session.extend(ids[:-1].tolist(), None if features is None else features[0])
        if not isinstance(session, BlockSession):
            return partial(session.propose, ids[-1], slots)
        hidden, logits = session.rows_at(ids[-1:], torch.tensor([len(ids) - 1]), slots)
        return partial(
            self.proposer.choose, ids[-1], hidden[0], logits[0], self.settings, self.generator
        )

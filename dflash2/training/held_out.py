"""The answers that are kept out of training, and a drafter's acceptance on answers."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch

from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.training.answer_store import AnswerStore
from dflash2.training.answers import Answer
from dflash2.training.batches import make_batch
from dflash2.training.loss import greedy_steps

_MOST, _ONE_IN = 64, 10
Counts = list[tuple[int, int]]  # each answer's tokens and steps


@dataclass(frozen=True)
class Split:
    """`held_out` is empty if the prompts are so few that each is also trained on."""

    held_out: list[int]
    training: list[int]

    @classmethod
    def of(cls, store: AnswerStore) -> "Split":
        """A prompt that is held out takes its copies with it."""
        order = torch.randperm(len(store), generator=torch.Generator().manual_seed(0)).tolist()
        prompts, firsts = {index: store.prompt_of(index) for index in order}, dict[str, int]()
        for index, prompt in prompts.items():
            firsts.setdefault(prompt, index)
        if len(firsts) < min(_ONE_IN, len(store)):
            return cls([], order)
        held = dict(list(firsts.items())[: min(_MOST, max(1, len(firsts) // _ONE_IN))])
        return cls(list(held.values()), [index for index in order if prompts[index] not in held])


def greedy_counts(target: Target, drafter: Drafter, answers: Iterable[Answer]) -> Counts:
    slots = drafter.config.slots()
    batches = (make_batch([answer], None, slots, torch.Generator()) for answer in answers)
    return [greedy_steps(target, drafter, batch.to(drafter.device)) for batch in batches]

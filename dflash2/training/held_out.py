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

_ONE_IN = 10  # one prompt in so many is held out
_MOST_HELD_OUT = 64
Counts = list[tuple[int, int]]  # each answer's tokens and steps


@dataclass(frozen=True)
class Split:
    """The indices of the answers that are held out, and of those that are trained on.

    `held_out` is empty if the prompts are too few to spare one.
    """

    held_out: list[int]
    training: list[int]

    @classmethod
    def of(cls, store: AnswerStore) -> "Split":
        """Hold out one answer each of some prompts. No answer to those prompts is trained on."""
        order = torch.randperm(len(store), generator=torch.Generator().manual_seed(0)).tolist()
        prompts = {index: store.prompt_of(index) for index in order}
        first_answers: dict[str, int] = {}
        for index, prompt in prompts.items():
            first_answers.setdefault(prompt, index)
        if len(first_answers) < min(_ONE_IN, len(store)):
            return cls([], order)
        count = min(_MOST_HELD_OUT, max(1, len(first_answers) // _ONE_IN))
        held_prompts = list(first_answers)[:count]
        held_out = [first_answers[prompt] for prompt in held_prompts]
        training = [index for index in order if prompts[index] not in held_prompts]
        return cls(held_out, training)


def greedy_counts(target: Target, drafter: Drafter, answers: Iterable[Answer]) -> Counts:
    """The tokens and steps of a greedy run over each answer."""
    slots = drafter.config.slots()
    batches = (make_batch([answer], None, slots, torch.Generator()) for answer in answers)
    return [greedy_steps(target, drafter, batch.to(drafter.device)) for batch in batches]

"""How many prompts the target answers at once, so that it fits in the free memory."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dflash2.advice import Advice, Drop, Use
from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.training.answer_store import LoggedText, Prompts, grouped_by_length
from dflash2.training.target_memory import TargetMemory, TargetNeed
from tracing.features.train.machine import Machine, TargetLayout, Usage, fit, shortage
from tracing.features.train.texts import Texts

USUAL_BATCH = 128


def largest_that_fits(most: int, fits: Callable[[int], bool]) -> int:
    """The largest count up to `most` that fits, or 0 if not even 1 does."""
    return bisect_left(range(1, most + 1), True, key=lambda count: not fits(count))


@dataclass(frozen=True)
class AnsweringPlan:
    """How the target will write and read the answers that are not on disk yet."""

    prompts_per_file: int
    batch_sizes: list[int]  # of each file that is still to be written
    lowered: list[int]  # those of them that memory has forced down
    usages: list[Usage]  # the most that is taken of each memory; none if all is on disk


@dataclass(frozen=True, kw_only=True)
class Answering:
    """A target as it will lie on this machine, and the batch that the user gave, if any."""

    machine: Machine
    layout: TargetLayout
    memory: TargetMemory
    max_new_tokens: int
    given_batch: int | None
    quantized: bool

    def plan(
        self,
        texts: Texts,
        file_sizes: Sequence[int],
        path_of: Callable[[Prompts], Path],
        unread: Sequence[Sequence[LoggedText]],
    ) -> AnsweringPlan:
        """Plan with the first of these sizes of file that fits, or refuse.

        `unread` are the groups of logged answers that are not on disk yet.
        """
        for file_size in file_sizes:
            groups = grouped_by_length([*texts.prompt_sets, texts.general], file_size)
            missing = [group for group in groups if not path_of(group).exists()]
            sizes = [self.batch_size(group) for group in missing]
            least = [min(len(group), self.given_batch or 1) for group in missing]
            if all(size >= wanted for size, wanted in zip(sizes, least, strict=True)):
                break
        else:
            raise self._refusal(missing, least)
        needs = [self._need(size, group) for size, group in zip(sizes, missing, strict=True)]
        needs += [self._reading(group) for group in unread]
        lowered = []
        if self.given_batch is None:
            lowered = [
                size for size, group in zip(sizes, missing, strict=True) if size < len(group)
            ]
        return AnsweringPlan(file_size, sizes, lowered, self._usages(*needs))

    def batch_size(self, group: Prompts) -> int:
        """How many prompts of a file to answer at once; 0 if not even one fits."""
        most = min(len(group), self.given_batch or len(group))
        size = largest_that_fits(most, lambda rows: fit(self._usages(self._need(rows, group))))
        if size in (0, most):
            return size
        # Equal batches are no more in number, and leave memory to spare.
        return math.ceil(len(group) / math.ceil(len(group) / size))

    def _need(self, rows: int, group: Prompts) -> TargetNeed:
        return self.memory.answering(rows, max(map(len, group)), self.max_new_tokens, len(group))

    def _usages(self, *needs: TargetNeed) -> list[Usage]:
        return self.machine.usages(self.layout.needs(need) for need in needs)

    def _reading(self, group: Sequence[LoggedText]) -> TargetNeed:
        """What reading a file's logged answers needs. Refuses them if that is too much."""
        lengths = [len(prompt) + len(answer) for prompt, answer in group]
        need = self.memory.reading(max(lengths), sum(lengths))
        usages = self._usages(need)
        if not fit(usages):
            raise UserError(
                f"Reading a logged text of {max(lengths):,} tokens needs {shortage(usages)}. "
                "Leave the longest ones out" + self._or_quantize + "."
            )
        return need

    def _refusal(self, missing: Sequence[Prompts], batches: Sequence[int]) -> UserError:
        """The refusal of the batch that the user gave, or of a prompt that does not fit alone."""
        width = max(len(prompt) for group in missing for prompt in group)

        def usages_of(rows: int) -> list[Usage]:
            return self._usages(self.memory.answering(rows, width, self.max_new_tokens, rows))

        fitting = largest_that_fits(max(batches), lambda rows: fit(usages_of(rows)))
        if fitting == 0:
            return UserError(
                f"Answering one prompt of {counted(width, 'token')} with {self.max_new_tokens:,} "
                f"more needs {shortage(usages_of(1))}. Leave the longest prompts out, lower "
                + Advice(Use("max_new_tokens"), self._or_quantize, ".")
            )
        usages = self._usages(*map(self._need, batches, missing))
        problem = f"Answering {counted(max(batches), 'prompt')} at once needs {shortage(usages)}. "
        if self.given_batch is None:  # the size of a resumed training's files cannot change
            return UserError(problem + "Close other programs, or start anew in another folder.")
        return UserError(
            Advice(problem, Use("batch_size", fitting), " would fit. ", Drop("batch_size"))
            + " to have it chosen."
        )

    @property
    def _or_quantize(self) -> str:
        return "" if self.quantized else Advice(", or use ", Use("quantize", "4bit"))

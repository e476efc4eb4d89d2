"""Where the drafter trains, and on how many answers at once, so that it fits in the free memory."""

from collections import Counter
from dataclasses import dataclass, replace

import torch

from dflash2.advice import Advice, Drop, Use
from dflash2.errors import UserError
from dflash2.loading.placement import gigabytes
from dflash2.training.drafter_memory import DrafterMemory
from tracing.features.train.answering_plan import largest_that_fits
from tracing.features.train.machine import HOST, Machine, Usage, fit, memory_of, shortage

_SHORTEST_USEFUL_TEXT = 64  # tokens; advice names no lower limit


@dataclass(frozen=True)
class StepPlan:
    """How the drafter will train, once the target's layers have left the memory."""

    device: torch.device
    answers_per_pass: int
    usages: list[Usage]  # the most that is taken of each memory


@dataclass(frozen=True, kw_only=True)
class Steps:
    """A drafter's training steps on this machine, with all that decides their size."""

    machine: Machine
    memory: DrafterMemory
    any_gpu: bool
    tokens: int  # of the longest text to train on
    general_tokens: int  # of the longest that is only measured on
    anchors: int

    def plan(self, most_answers: int) -> StepPlan:
        """The plan with the most answers in a pass, halving from `most_answers`; or a refusal."""
        device = self.machine.device
        if self.any_gpu and device.type == "cuda" and not fit(self._usages(device, most_answers)):
            # Only now, since asking a GPU for its free memory takes some of it.
            gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
            device = max(gpus, key=self.machine.free)
        for answers in halving(most_answers):
            usages = self._usages(device, answers)
            if fit(usages):
                return StepPlan(device, answers, usages)
        raise UserError(self._figures(device) + self._remedies(device))

    def _usages(self, device: torch.device, answers: int) -> list[Usage]:
        needs = [
            self.memory.setting_up(),
            self.memory.step(answers, self.tokens, self.anchors),
            self.memory.measuring(max(self.tokens, self.general_tokens)),
        ]
        return self.machine.usages(
            Counter({memory_of(device): need.device}) + Counter({HOST: need.host}) for need in needs
        )

    def _figures(self, device: torch.device) -> str:
        memory = self.memory
        tokens = max(self.tokens, self.general_tokens)
        return (
            f"Training this drafter on texts of up to {tokens:,} tokens needs at least "
            f"{shortage(self._usages(device, 1))}. Its weights take {gigabytes(memory.weights)} "
            f"GB, its gradients {gigabytes(memory.gradients)} and the optimisers' state "
            f"{gigabytes(memory.optimizer_state)}. "
        )

    def _remedies(self, device: torch.device) -> Advice:
        """The changes under which the training would fit, or else what could make it smaller."""

        def fits(**changes: int) -> bool:
            return fit(replace(self, **changes)._usages(device, 1))  # type: ignore[arg-type]

        remedies: list[Advice] = []
        if anchors := largest_that_fits(self.anchors, lambda count: fits(anchors=count)):
            remedies.append(Advice(Use("anchors", anchors)))
        tokens = largest_that_fits(
            max(self.tokens, self.general_tokens),
            lambda count: fits(tokens=count, general_tokens=count),
        )
        if tokens >= _SHORTEST_USEFUL_TEXT:
            limit = f"texts of up to {tokens:,} tokens: shorter prompts, or a lower "
            remedies.append(Advice(limit, Use("max_new_tokens")))
        if remedies:
            first, *others = remedies
            return Advice("It would fit with ", first, *(", or with " + way for way in others), ".")
        advice = Advice("A drafter trains on one device, and quantising the target does not help. ")
        if self.memory.start is None:
            return advice + Advice("Give it fewer or narrower layers with ", Use("overrides"), ".")
        return advice + Advice(Drop("init"), " to train a new drafter, whose size you choose.")


def halving(count: int) -> list[int]:
    """A count, its half, and so on down to 1."""
    return [count >> halvings for halvings in range(count.bit_length())]

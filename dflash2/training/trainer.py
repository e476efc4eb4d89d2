"""The training loop. Its whole state is one file, so a killed run goes on where it stopped."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from dflash2.errors import UserError
from dflash2.loading.tensor_files import save_state
from dflash2.model.devices import fast_in_bf16
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.training.answer_store import AnswerStore
from dflash2.training.batches import Batch, make_batch, scored_vocabulary
from dflash2.training.held_out import Split
from dflash2.training.loss import batch_loss, greedy_steps
from dflash2.training.optimizer import make_optimizers
from dflash2.training.recipe import Recipe

_ANSWERS_PER_PASS, _FREQUENT_TOKENS, _WARM_UP_STEPS = 4, 1536, 20


@dataclass(frozen=True)
class TrainingState:
    step: int = 0
    seconds: float = 0.0
    loss: float = float("nan")


class Trainer:
    """Trains `drafter` in place on all but a few held-out answers.

    The tapped features differ in size by orders of magnitude, so each channel is scaled to unit
    size while training. `exported` folds the scale back into `fc`.
    """

    def __init__(
        self,
        target: Target,
        drafter: Drafter,
        store: AnswerStore,
        split: Split,
        recipe: Recipe,
        fresh: bool,
    ) -> None:
        self.target, self.drafter, self.store, self.recipe = target, drafter, store, recipe
        self.held_out, self.training = split.held_out, split.training
        self.scale, self.frequent = (x.to(drafter.device) for x in self._survey())
        if not fresh:
            drafter.fc.weight.data /= self.scale
        self.optimizers = make_optimizers(drafter, recipe.learning_rate)
        self._rates = [group["lr"] for group in self._groups()]
        self._loss: Callable[..., torch.Tensor] = batch_loss
        if recipe.compile:
            self._loss = torch.compile(batch_loss, dynamic=True)
        self.progress = TrainingState()
        self.curve: list[tuple[int, float]] = []  # held-out acceptance by step

    @property
    def spent(self) -> float:
        """The share of the budget that is used."""
        minutes, steps = self.recipe.minutes, self.recipe.steps
        by_time = self.progress.seconds / (60 * minutes) if minutes else 0.0
        return min(1.0, max(by_time, self.progress.step / steps if steps else 0.0))

    def run(self) -> Iterator[TrainingState]:
        while self.spent < 1:
            started = time.monotonic()
            loss, before = self._step(), self.progress
            smooth = loss if before.step == 0 else 0.9 * before.loss + 0.1 * loss
            self.progress = TrainingState(
                before.step + 1, before.seconds + time.monotonic() - started, smooth
            )
            yield self.progress

    def held_out_acceptance(self) -> float:
        """Greedy pooled acceptance length on answers that are never trained on."""
        batches = (self._batch([i], None, torch.Generator()) for i in self.held_out)
        with self._autocast():
            counts = [greedy_steps(self.target, self.drafter, batch) for batch in batches]
        return sum(tokens for tokens, _ in counts) / sum(steps for _, steps in counts)

    def exported(self) -> Drafter:
        drafter = copy.deepcopy(self.drafter)
        drafter.fc.weight.data *= self.scale
        return drafter

    def save(self, path: Path, identity: str) -> None:
        state = {
            "identity": identity,
            "drafter": self.drafter.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "progress": vars(self.progress),
            "curve": self.curve,
        }
        save_state(state, path)

    def restore(self, path: Path, identity: str) -> None:
        state = torch.load(path, self.drafter.device, weights_only=True)
        if state["identity"] != identity:
            raise UserError(
                f"{path} belongs to a run with other prompts or settings. "
                "Repeat that run's options, or choose another output folder."
            )
        self.drafter.load_state_dict(state["drafter"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.progress, self.curve = TrainingState(**state["progress"]), state["curve"]

    def _autocast(self) -> torch.autocast:
        device = self.drafter.device
        return torch.autocast(device.type, torch.bfloat16, enabled=fast_in_bf16(device))

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def _step(self) -> float:
        recipe, step = self.recipe, self.progress.step
        falling = min(1.0, (1 - self.spent) / recipe.anneal) if recipe.anneal else 1.0
        for group, rate in zip(self._groups(), self._rates, strict=True):
            group["lr"] = rate * min(1.0, (step + 1) / _WARM_UP_STEPS) * falling
        # All of a step's randomness follows from its number, so resuming changes nothing.
        generator = torch.Generator().manual_seed(recipe.seed * 1_000_003 + step)
        chosen = self._answers_for(step)
        passes = [
            chosen[i : i + _ANSWERS_PER_PASS] for i in range(0, len(chosen), _ANSWERS_PER_PASS)
        ]
        total, vocab_size = 0.0, self.drafter.config.vocab_size
        for indices in passes:
            batch = self._batch(indices, recipe.anchors_per_answer, generator)
            vocabulary = scored_vocabulary(batch, self.frequent, vocab_size, generator)
            with self._autocast():
                loss = self._loss(self.target, self.drafter, batch, *vocabulary) / len(passes)
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(self.drafter.parameters(), 1.0)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return total

    def _answers_for(self, step: int) -> list[int]:
        """The next answers of a pass over the data, by length, so that neighbours pad little."""
        size = min(self.recipe.answers_per_step, len(self.training))
        epoch, turn = divmod(step, len(self.training) // size)
        shuffle = torch.Generator().manual_seed(self.recipe.seed * 1_000_003 + epoch)
        order = torch.randperm(len(self.training), generator=shuffle)
        chosen = [self.training[i] for i in order[turn * size : (turn + 1) * size].tolist()]
        return sorted(chosen, key=lambda i: len(self.store.field(i, "tokens")))

    def _batch(self, indices: list[int], anchors: int | None, generator: torch.Generator) -> Batch:
        answers = [self.store[i] for i in indices]
        batch = make_batch(answers, anchors, self.drafter.config.slots(), generator)
        batch = batch.to(self.drafter.device)
        return replace(batch, features=batch.features * self.scale)

    def _survey(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each feature channel's scale, and the most frequent tokens."""
        # The first token's features are huge (it is the attention sink), so leave it out.
        squares = [self.store[i].features[1:].float().square().mean(0) for i in self.training[:64]]
        tokens = torch.cat([self.store.field(i, "top_ids")[:, 0] for i in self.training[:1024]])
        frequent = tokens.bincount().argsort(descending=True, stable=True)[:_FREQUENT_TOKENS]
        return (torch.stack(squares).mean(0) + 1e-8).rsqrt(), frequent

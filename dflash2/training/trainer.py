"""The training loop. Its whole state is one file, so a killed run goes on where it stopped."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from dflash2.errors import UserError
from dflash2.loading.checkpoint import assemble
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

ANSWERS_PER_PASS = 4  # where memory allows
FREQUENT_TOKENS = 1536  # these are in every scored vocabulary
_WARM_UP_STEPS = 20
_ANSWERS_FOR_SCALE = 64
_ANSWERS_FOR_FREQUENCY = 1024
_SEED_STRIDE = 1_000_003  # keeps the draws of runs with neighbouring seeds apart


@dataclass(frozen=True)
class TrainingState:
    """How far a run has come. `loss` is a moving average over the last steps."""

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
        answers_per_pass: int = ANSWERS_PER_PASS,
    ) -> None:
        self.target = target
        self.drafter = drafter
        self.store = store
        self.recipe = recipe
        self.answers_per_pass = answers_per_pass
        self.held_out = split.held_out
        self.training = split.training
        self.scale = self._channel_scales().to(drafter.device)
        self.frequent = self._frequent_tokens().to(drafter.device)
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
        minutes = self.recipe.minutes
        steps = self.recipe.steps
        by_time = self.progress.seconds / (60 * minutes) if minutes else 0.0
        by_steps = self.progress.step / steps if steps else 0.0
        return min(1.0, max(by_time, by_steps))

    def run(self) -> Iterator[TrainingState]:
        """Train until the budget is spent, and yield the state after each step."""
        while self.spent < 1:
            started = time.monotonic()
            loss = self._step()
            before = self.progress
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
        """The drafter for the target's unscaled features. It shares every tensor but `fc`."""
        tensors = self.drafter.state_dict()
        tensors["fc.weight"] = tensors["fc.weight"] * self.scale
        return assemble(self.drafter.config, tensors)

    def save(self, path: Path, identity: str) -> None:
        """Write all that is needed to go on, under the `identity` of this run."""
        state = {
            "identity": identity,
            "drafter": self.drafter.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "progress": vars(self.progress),
            "curve": self.curve,
        }
        save_state(state, path)

    def restore(self, path: Path, identity: str) -> None:
        """Go on from a saved state. One of another `identity` is refused."""
        state = torch.load(path, "cpu", weights_only=True)  # so that no GPU holds it twice
        if state["identity"] != identity:
            raise UserError(
                f"{path} belongs to a run with other prompts or settings. "
                "Repeat that run's options, or choose another output folder."
            )
        self.drafter.load_state_dict(state["drafter"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.progress = TrainingState(**state["progress"])
        self.curve = state["curve"]

    def _autocast(self) -> torch.autocast:
        device = self.drafter.device
        return torch.autocast(device.type, torch.bfloat16, enabled=fast_in_bf16(device))

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def _generator(self, number: int) -> torch.Generator:
        """A generator seeded by a step's or an epoch's number, so that resuming changes no draw."""
        return torch.Generator().manual_seed(self.recipe.seed * _SEED_STRIDE + number)

    def _set_rates(self) -> None:
        """Set this step's learning rates: they rise at the start, and fall to zero at the end."""
        anneal = self.recipe.anneal
        rising = min(1.0, (self.progress.step + 1) / _WARM_UP_STEPS)
        falling = min(1.0, (1 - self.spent) / anneal) if anneal else 1.0
        for group, rate in zip(self._groups(), self._rates, strict=True):
            group["lr"] = rate * rising * falling

    def _step(self) -> float:
        """Update the weights once, from several small passes, and return the loss."""
        self._set_rates()
        generator = self._generator(self.progress.step)
        chosen = self._answers_for(self.progress.step)
        size = self.answers_per_pass
        passes = [chosen[i : i + size] for i in range(0, len(chosen), size)]
        total = sum(self._pass(indices, len(passes), generator) for indices in passes)
        torch.nn.utils.clip_grad_norm_(self.drafter.parameters(), max_norm=1.0)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return total

    def _pass(self, indices: list[int], passes: int, generator: torch.Generator) -> float:
        """Add the gradients of one of a step's `passes`, and return its share of the loss."""
        batch = self._batch(indices, self.recipe.anchors_per_answer, generator)
        vocab_size = self.drafter.config.vocab_size
        ids, log_weights = scored_vocabulary(batch, self.frequent, vocab_size, generator)
        with self._autocast():
            loss = self._loss(self.target, self.drafter, batch, ids, log_weights) / passes
        loss.backward()
        return loss.item()

    def _answers_for(self, step: int) -> list[int]:
        """The next answers of a pass over the data, by length, so that neighbours pad little."""
        size = min(self.recipe.answers_per_step, len(self.training))
        epoch, turn = divmod(step, len(self.training) // size)
        order = torch.randperm(len(self.training), generator=self._generator(epoch))
        chosen = [self.training[i] for i in order[turn * size : (turn + 1) * size].tolist()]
        return sorted(chosen, key=lambda i: len(self.store.field(i, "tokens")))

    def _batch(self, indices: list[int], anchors: int | None, generator: torch.Generator) -> Batch:
        answers = [self.store[i] for i in indices]
        batch = make_batch(answers, anchors, self.drafter.config.slots(), generator)
        batch = batch.to(self.drafter.device)
        return replace(batch, features=batch.features * self.scale)

    def _channel_scales(self) -> torch.Tensor:
        """The factor that brings each feature channel to unit size."""
        squares = []
        for index in self.training[:_ANSWERS_FOR_SCALE]:
            # The first token's features are huge (it is the attention sink), so leave it out.
            squares.append(self.store[index].features[1:].float().square().mean(0))
        return (torch.stack(squares).mean(0) + 1e-8).rsqrt()

    def _frequent_tokens(self) -> torch.Tensor:
        """The tokens that are most often the target's favourite."""
        indices = self.training[:_ANSWERS_FOR_FREQUENCY]
        tokens = torch.cat([self.store.field(index, "top_ids")[:, 0] for index in indices])
        return tokens.bincount().argsort(descending=True, stable=True)[:FREQUENT_TOKENS]

"""From answers on disk to a saved drafter, in a training that can be resumed."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from dflash2.errors import UserError
from dflash2.loading.checkpoint import load_drafter, save_drafter
from dflash2.model.config import DrafterConfig
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.training.answer_store import AnswerStore, digest
from dflash2.training.held_out import Counts, Split, greedy_counts
from dflash2.training.recipe import Recipe, initial_drafter
from dflash2.training.trainer import Trainer

ReportProgress = Callable[[str, float, str], None]  # the stage, the share of it done, and a remark
BeforeAndAfter = tuple[Counts | None, Counts]
_SAVE_SECONDS = 60
_MEASUREMENTS = 5  # of held-out acceptance, spread evenly over the budget


def train(
    target: Target,
    config: DrafterConfig,
    shards: Sequence[Path],
    general: Sequence[Path],
    recipe: Recipe,
    init: str | None,
    device: torch.device,
    answers_per_pass: int,
    out: Path,
    state: Path,
    report: ReportProgress,
) -> tuple[dict[str, Any], dict[str, BeforeAndAfter]]:
    """Train on `device` until the budget is spent, and save the drafter in `out`.

    `init` is the checkpoint to start from, if any. Of the target, only the embedding and the head
    are used. Gives a summary, and the counts on the held-out answers and on the `general` shards.
    """
    store = AnswerStore(shards)
    if len(store) < 2:
        raise UserError("Training needs two or more answers of two or more tokens. Add prompts.")
    split = Split.of(store)
    general_store = AnswerStore(general)
    start = None if init is None else load_drafter(init, device="cpu", dtype=torch.float32)
    identity = _run_identity(config, recipe, shards, start, split, len(store))
    torch.manual_seed(recipe.seed)
    drafter = initial_drafter(config, target, start).to(device)
    del start

    def counts(model: Drafter, stage: str) -> dict[str, Counts]:
        report(stage, 0, "")
        held_out_answers = (store[i] for i in split.held_out)
        general_answers = (general_store[i] for i in range(len(general_store)))
        return {
            "held_out": greedy_counts(target, model, held_out_answers),
            "general": greedy_counts(target, model, general_answers),
        }

    before = {} if init is None else counts(drafter, "Measuring before training")
    trainer = Trainer(target, drafter, store, split, recipe, init is None, answers_per_pass)
    if state.exists():
        trainer.restore(state, identity)

    with _denormals_flushed():
        _spend_budget(trainer, state, identity, out, report)
    save_drafter(trainer.exported(), out)
    summary = {
        "recipe": asdict(recipe),
        "answers": len(store),
        "steps": trainer.progress.step,
        "minutes": round(trainer.progress.seconds / 60, 1),
        "held_out_acceptance_by_step": trainer.curve,
    }
    del trainer, drafter  # the saved drafter takes their memory
    saved = load_drafter(out, device=device, dtype=torch.float32)
    after = counts(saved, "Measuring what was saved")
    return summary, {name: (before.get(name), after[name]) for name in after if after[name]}


def _run_identity(
    config: DrafterConfig,
    recipe: Recipe,
    shards: Sequence[Path],
    start: Drafter | None,
    split: Split,
    answer_count: int,
) -> str:
    """A digest that a saved state must match for training to go on from it.

    A larger budget goes on from the saved state; any other change would be another run.
    """
    parts: list[object] = [
        config.model_dump(),
        asdict(replace(recipe, minutes=None, steps=None, compile=False)),
        [path.name for path in shards],
        None if start is None else float(start.fc.weight.double().sum()),
    ]
    # Only a run that leaves out copies of its held-out prompts names its training answers, so that
    # all other runs keep the identity that their saved states have.
    copies_left_out = answer_count - len(split.held_out) - len(split.training)
    if split.held_out and copies_left_out > 0:
        parts.append(split.training)
    return digest(*parts)


def _spend_budget(
    trainer: Trainer, state: Path, identity: str, out: Path, report: ReportProgress
) -> None:
    """Train, measuring and saving now and then."""
    curve = trainer.curve
    last_saved = time.monotonic()
    measurements = int(trainer.spent * _MEASUREMENTS)
    for progress in trainer.run():
        measurements_due = int(trainer.spent * _MEASUREMENTS)
        due = measurements_due > measurements
        if due:
            measurements = measurements_due
            if trainer.held_out:
                curve.append((progress.step, round(trainer.held_out_acceptance(), 3)))
        if due or time.monotonic() - last_saved > _SAVE_SECONDS:
            trainer.save(state, identity)
            save_drafter(trainer.exported(), out)
            last_saved = time.monotonic()
        remark = f"step {progress.step}, loss {progress.loss:.2f}"
        if curve:
            _, acceptance = curve[-1]
            remark += f", {acceptance:.2f} tokens a step on held-out answers"
        report("Training", trainer.spent, remark)


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Treat denormal numbers as zero within the block.

    Early gradients are full of them, and they halve a CPU's speed.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)

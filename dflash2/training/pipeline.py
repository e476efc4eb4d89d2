"""From prompts to a saved drafter: answers first, then training, each resumable."""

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
from dflash2.training.answer_store import AnswerStore, digest, plan_batches, write_shards
from dflash2.training.held_out import Counts, Split, greedy_counts
from dflash2.training.recipe import Recipe, initial_drafter
from dflash2.training.trainer import Trainer

Report = Callable[[str, float, str], None]  # the stage, the share of it done, and a remark
_SAVE_SECONDS, _MEASUREMENTS = 60, 5
BeforeAndAfter = tuple[Counts | None, Counts]


def gather_answers(
    target: Target,
    target_name: str,
    prompt_sets: Sequence[Sequence[Sequence[int]]],
    layer_ids: Sequence[int],
    max_new_tokens: int,
    batch_size: int,
    folder: Path,
    report: Report,
) -> list[Path]:
    """The target's answers on disk. Sets are batched apart, so adding one keeps the others."""
    batches = [batch for prompts in prompt_sets for batch in plan_batches(prompts, batch_size)]

    def progress(done: int) -> None:
        report("Answering", done / (len(batches) or 1), f"{done} of {len(batches)} batches")

    return write_shards(target, target_name, batches, layer_ids, max_new_tokens, folder, progress)


def train(
    target: Target,
    config: DrafterConfig,
    shards: Sequence[Path],
    recipe: Recipe,
    out: Path,
    state: Path,
    report: Report,
    start: Drafter | None,
    general: Sequence[Path],
) -> tuple[dict[str, Any], dict[str, BeforeAndAfter]]:
    """Train until the budget is spent, and save the drafter in `out`.

    Gives a summary, and its counts on the held-out answers and on the `general` shards.
    """
    store = AnswerStore(shards)
    if len(store) < 2:
        raise UserError("Training needs two or more answers of two or more tokens. Add prompts.")
    torch.manual_seed(recipe.seed)
    drafter = initial_drafter(config, target, start).to(target.device)
    split, others = Split.of(store), AnswerStore(general)

    def counts(model: Drafter, stage: str) -> dict[str, Counts]:
        report(stage, 0, "")
        return {
            "held_out": greedy_counts(target, model, (store[i] for i in split.held_out)),
            "general": greedy_counts(target, model, (others[i] for i in range(len(others)))),
        }

    before = counts(drafter, "Measuring before training") if start else {}
    trainer = Trainer(target, drafter, store, split, recipe, fresh=start is None)
    # A larger budget goes on from the saved state; any other change would be another run.
    identity = digest(
        config.model_dump(),
        asdict(replace(recipe, minutes=None, steps=None, compile=False)),
        [path.name for path in shards],
        start and float(start.fc.weight.double().sum()),
        *[split.training] * (0 < len(split.held_out) < len(store) - len(split.training)),
    )
    if state.exists():
        trainer.restore(state, identity)

    with _denormals_flushed():
        _spend_budget(trainer, state, identity, out, report)
    save_drafter(trainer.exported(), out)
    after = counts(
        load_drafter(out, None, target.device, torch.float32), "Measuring what was saved"
    )
    summary = {
        "recipe": asdict(recipe),
        "answers": len(store),
        "steps": trainer.progress.step,
        "minutes": round(trainer.progress.seconds / 60, 1),
        "held_out_acceptance_by_step": trainer.curve,
    }
    return summary, {name: (before.get(name), own) for name, own in after.items() if own}


def _spend_budget(trainer: Trainer, state: Path, identity: str, out: Path, report: Report) -> None:
    """Train, measuring and saving now and then."""
    curve = trainer.curve
    last_saved = time.monotonic()
    measurements = int(trainer.spent * _MEASUREMENTS)
    for progress in trainer.run():
        due = int(trainer.spent * _MEASUREMENTS) > measurements
        if due:
            measurements = int(trainer.spent * _MEASUREMENTS)
            if trainer.held_out:
                curve.append((progress.step, round(trainer.held_out_acceptance(), 3)))
        if due or time.monotonic() - last_saved > _SAVE_SECONDS:
            trainer.save(state, identity)
            save_drafter(trainer.exported(), out)
            last_saved = time.monotonic()
        remark = f"step {progress.step}, loss {progress.loss:.2f}"
        if curve:
            remark += f", held-out acceptance {curve[-1][1]:.2f}"
        report("Training", trainer.spent, remark)


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Early gradients are full of denormal numbers, which halve a CPU's speed."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)

"""From prompt files to a trained drafter."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from dflash2 import atomic
from dflash2.checkpoint import load_drafter
from dflash2.compatibility import check_pair
from dflash2.devices import fast_in_bf16, pick_device
from dflash2.errors import UserError
from dflash2.training.pipeline import Report, gather_answers, train
from dflash2.training.recipe import Recipe, default_config
from dflash2.training.self_prompts import self_prompts
from tracing.format import disk
from tracing.request.models import Models
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.runner.asking import ask
from tracing.runner.models import MODELS
from tracing.store.folder import locked


@dataclass(frozen=True, kw_only=True)
class Data:
    """What the target answers, and where the answers are kept."""

    sets: Sequence[Sequence[Request]]
    self_prompts: int
    max_new_tokens: int
    batch_size: int
    folder: Path


def train_drafter(
    options: Options, data: Data, recipe: Recipe, start: str | None, out: Path, report: Report
) -> dict[str, object]:
    """Train, and leave the drafter and `training.json` in `out`. Run it again to resume."""
    with locked(out):
        return _train(options, data, recipe, start, out, report)


def _train(
    options: Options, data: Data, recipe: Recipe, start: str | None, out: Path, report: Report
) -> dict[str, object]:
    state = out / "work" / "state.pt"
    disk.check_writable(state)
    if (out / "model.safetensors").exists() and not state.exists():
        raise UserError(
            f"{out} already holds a model. Choose another folder, or pass it as --init."
        )
    models = options.models.without_drafter()
    if models.dtype == "auto" and fast_in_bf16(pick_device(models.device)):
        models = replace(models, dtype="bfloat16")
    if (begun := Models(drafter=start or "none")).weightless:
        raise UserError(f"{start} has no weights to start from. Give --init a trained drafter.")
    source = begun.drafter_source
    first = load_drafter(source, device="cpu", dtype=torch.float32) if source else None

    with MODELS.pytorch(
        replace(options, models=models), lambda text, _: report(text, 0, "")
    ) as engine:
        target, chat = engine.target, engine.chat
        config = default_config(target, chat.tokenizer, recipe.method)
        config = config.overridden(options.models.overrides)
        check_pair(config, target.model.config)
        config.slots()
        sets = list(data.sets)
        if data.self_prompts:
            if not chat.tokenizer.chat_template:
                raise UserError("--self-prompts needs a target with a chat template.")

            def progress(done: int, total: int) -> None:
                report("Writing prompts", done / total, f"{done} of {total} batches")

            arguments = (models.target, chat.tokenizer, data.self_prompts, data.folder, progress)
            sets.append([Request.of(text) for text in self_prompts(target, *arguments)])
        ids = [[ask(engine, q, options)[0].token_ids for q in one] for one in sets]
        longest = max((len(prompt) for one in ids for prompt in one), default=0)
        if longest + data.max_new_tokens > config.max_position_embeddings:
            raise UserError(
                f"A prompt of {longest:,} tokens and its answer pass the context limit of "
                f"{config.max_position_embeddings:,}. Remove it, or lower --max-new-tokens."
            )
        name = "@".join(filter(None, (models.target, models.revision)))
        shards = gather_answers(
            target,
            name,
            ids,
            config.target_layer_ids,
            data.max_new_tokens,
            data.batch_size,
            data.folder,
            report,
        )
        summary = {"target": name} | train(
            target, config, shards, recipe, out, state, report, first
        )
    atomic.write(out / "training.json", json.dumps(summary, indent=2).encode() + b"\n")
    return summary

"""From prompt files and logs to a trained drafter."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from dflash2 import atomic
from dflash2.errors import UserError, listed
from dflash2.loading import hub
from dflash2.loading.assumptions import read_checkpoint
from dflash2.loading.checkpoint import load_drafter
from dflash2.loading.compatibility import check_pair
from dflash2.model.config import DrafterConfig, Method
from dflash2.model.devices import fast_in_bf16, pick_device
from dflash2.model.drafter import Drafter
from dflash2.training.answer_store import digest, write_logged_shards
from dflash2.training.pipeline import ReportProgress, gather_answers, train
from dflash2.training.recipe import Recipe, as_method, default_config
from dflash2.training.self_prompts import self_prompts
from tracing.engines.asking import ask
from tracing.engines.logged_answers import logged_ids
from tracing.engines.model_cache import MODELS
from tracing.engines.pytorch import TransformersEngine
from tracing.engines.target_hash import target_hash
from tracing.features.train.effect import TrainingEffect
from tracing.format import disk
from tracing.request.models import Models
from tracing.request.options import Options
from tracing.request.prompt_files import Tell
from tracing.request.request import Request
from tracing.request.trained_for import TrainedFor, other_target_notices
from tracing.runs.folder import locked, unchecked_target_notice

TokenIds = list[int]


@dataclass(frozen=True, kw_only=True)
class Data:
    """What to train on and to measure on, and where the target's answers are kept."""

    sets: Sequence[Sequence[Request]]
    logged: Sequence[Request]  # with their answers
    general: Sequence[Request]  # only for measuring
    self_prompts: int
    max_new_tokens: int
    batch_size: int
    folder: Path


@dataclass(frozen=True)
class Training:
    """One training of a drafter: the target's answers are gathered, and then trained on."""

    options: Options
    data: Data
    recipe: Recipe
    method: Method | None  # to change `init` to
    init: str | None
    out: Path
    report: ReportProgress
    tell: Tell

    def run(self) -> tuple[dict[str, Any], dict[str, TrainingEffect]]:
        """Leave the drafter and `training.json` in `out`. Run it again to resume."""
        with locked(self.out):
            summary, effects = self._train()
            summary["acceptance"] = {name: asdict(effect) for name, effect in effects.items()}
            atomic.write(self.out / "training.json", json.dumps(summary, indent=2).encode() + b"\n")
        return summary, effects

    def _train(self) -> tuple[dict[str, Any], dict[str, TrainingEffect]]:
        out = self.out
        state = out / "work" / "state.pt"
        disk.check_writable(state)
        if (out / "model.safetensors").exists() and not state.exists():
            raise UserError(
                f"{out} already holds a model. Choose another folder, or pass it as --init."
            )
        models = self.options.models.without_drafter()
        start = self._start()
        if models.dtype == "auto" and fast_in_bf16(pick_device(models.device)):
            models = replace(models, dtype="bfloat16")
        with MODELS.pytorch(replace(self.options, models=models), self._progress) as engine:
            config = self._config(engine, start)
            target = engine.describe(self.options.settings).target
            if self.init is not None:
                for notice in other_target_notices(self.init, target):
                    self.tell(notice)
            self._claim_answers()
            shards, general = self._shards(engine, config)
            if not state.exists():  # a saved state goes on only with the target that it began with
                raw = not engine.chat.tokenizer.chat_template
                TrainedFor.of(models, target, raw).save(out)
            recipe = replace(self.recipe, method=config.method)
            summary, counts = train(
                engine.target, config, shards, recipe, out, state, self.report, start, general
            )
        effects = {
            name: TrainingEffect.of(before, after, config.slots())
            for name, (before, after) in counts.items()
        }
        return {"target": self._target_name} | summary, effects

    @property
    def _target_name(self) -> str:
        models = self.options.models
        return f"{models.target}@{models.revision}" if models.revision else models.target

    def _progress(self, text: str, share: float | None) -> None:
        self.report(text, share or 0, "")

    def _claim_answers(self) -> None:
        """Refuse kept answers that other weights wrote under this target's name."""
        weights = target_hash(self.options.models, self._progress)
        if weights is None:
            return
        folder = self.data.folder
        record = folder / f"target-{digest(self._target_name)}.sha256"
        if record.exists():
            if record.read_bytes() != weights.encode():
                raise UserError(
                    f"The weights of {self._target_name} have changed since it wrote the answers "
                    f"in {folder}. Choose a new folder for them, with --out or --answers."
                )
            return
        if any(folder.glob("*.safetensors")):
            self.tell(unchecked_target_notice(folder))
        atomic.write(record, weights.encode())

    def _start(self) -> Drafter | None:
        """The drafter to start from, or None to start from random weights."""
        if self.init is None:
            return None
        if (source := Models(drafter=self.init).drafter_source) is None:
            raise UserError(f"{self.init} has no weights to start from. Give --init a drafter.")
        checkpoint = read_checkpoint(hub.locate(source, None, hub.DRAFTER_FILES))
        for key, assumption in checkpoint.confirmed(self.options.models.overrides).assumed.items():
            self.tell(f"The config of {self.init} leaves {key} open. Assumed: {assumption}.")
        return load_drafter(source, device="cpu", dtype=torch.float32)

    def _config(self, engine: TransformersEngine, start: Drafter | None) -> DrafterConfig:
        """The new drafter's config, checked against the target."""
        if start is None:
            config = default_config(engine.target, engine.chat.tokenizer, self.recipe.method)
        else:
            config = as_method(start.config, self.method or start.config.method)
        config = config.overridden(self.options.models.overrides)
        check_pair(config, engine.target.model.config)
        config.slots()  # raises if the block leaves no slot to draft
        if start is not None:
            self._tell_changes(start.config, config)
        return config

    def _tell_changes(self, old: DrafterConfig, new: DrafterConfig) -> None:
        if changed := [name for name, value in new if value != getattr(old, name)]:
            self.tell(
                f"These differ from {self.init}'s: {listed(changed)}. Tensors that it lacks start "
                "anew, those left over are dropped, and “before” is measured after that change."
            )

    def _shards(
        self, engine: TransformersEngine, config: DrafterConfig
    ) -> tuple[list[Path], list[Path]]:
        """The files of the answers to train on, and those of the answers to the general prompts."""
        data = self.data
        sets = list(data.sets)
        if data.self_prompts:
            sets.append(self._self_prompts(engine))
        prompt_sets = [self._prompt_ids(engine, requests) for requests in sets]
        general = self._prompt_ids(engine, data.general)
        logged = []
        if data.logged:
            logged = logged_ids(engine, data.logged, self.options, self._progress, self.tell)
        prompts = list(chain.from_iterable(prompt_sets))
        limit = config.max_position_embeddings
        self._check_lengths(prompts, logged, limit)
        general = self._measurable(general, prompts + [prompt for prompt, _ in logged], limit)

        target = engine.target
        name = self._target_name
        taps = config.target_layer_ids

        def answers_to(sets: list[list[TokenIds]]) -> list[Path]:
            return gather_answers(
                target,
                name,
                sets,
                taps,
                data.max_new_tokens,
                data.batch_size,
                data.folder,
                self.report,
            )

        def reading(done: int, total: int) -> None:
            self.report("Reading the logged answers", done / (total or 1), "")

        shards = answers_to(prompt_sets)
        shards += write_logged_shards(target, name, logged, taps, data.folder, reading)
        return shards, answers_to([general])

    def _prompt_ids(
        self, engine: TransformersEngine, requests: Sequence[Request]
    ) -> list[TokenIds]:
        return [ask(engine, request, self.options)[0].token_ids for request in requests]

    def _check_lengths(
        self, prompts: Sequence[TokenIds], logged: Sequence[tuple[TokenIds, TokenIds]], limit: int
    ) -> None:
        """Refuse to train if a prompt and its answer may not fit in the context."""
        lengths = [len(prompt) + self.data.max_new_tokens for prompt in prompts]
        lengths += [len(prompt) + len(answer) for prompt, answer in logged]
        longest = max(lengths, default=0)
        if longest > limit:
            raise UserError(
                f"A prompt and its answer take {longest:,} tokens, past the context limit of "
                f"{limit:,}. Remove it, or lower --max-new-tokens."
            )

    def _measurable(
        self, general: Sequence[TokenIds], trained_on: Sequence[TokenIds], limit: int
    ) -> list[TokenIds]:
        """The general prompts that are not trained on, and that leave room for an answer."""
        known = set(map(tuple, trained_on))
        usable = [
            prompt
            for prompt in general
            if tuple(prompt) not in known and len(prompt) + self.data.max_new_tokens <= limit
        ]
        if left_out := len(general) - len(usable):
            self.tell(f"{left_out} general prompts are trained on or too long, and are left out.")
        return usable

    def _self_prompts(self, engine: TransformersEngine) -> list[Request]:
        """The prompts that the target writes for itself."""
        tokenizer = engine.chat.tokenizer
        if not tokenizer.chat_template:
            raise UserError("--self-prompts needs a target with a chat template.")

        def progress(done: int, total: int) -> None:
            self.report("Writing prompts", done / total, f"{done} of {total} batches")

        name = self.options.models.target
        texts = self_prompts(
            engine.target, name, tokenizer, self.data.self_prompts, self.data.folder, progress
        )
        return list(map(Request.of, texts))

"""From prompt files and logs to a trained drafter."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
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
from dflash2.training.pipeline import Report, gather_answers, train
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
from tracing.runs.folder import locked, unchecked_target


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
    options: Options
    data: Data
    recipe: Recipe
    method: Method | None  # to change `init` to
    init: str | None
    out: Path
    report: Report
    tell: Tell

    def run(self) -> tuple[dict[str, Any], dict[str, TrainingEffect]]:
        """Leave the drafter and `training.json` in `out`. Run it again to resume."""
        with locked(self.out):
            summary, effects = self._train()
            summary["acceptance"] = {name: asdict(one) for name, one in effects.items()}
            atomic.write(self.out / "training.json", json.dumps(summary, indent=2).encode() + b"\n")
        return summary, effects

    def _train(self) -> tuple[dict[str, Any], dict[str, TrainingEffect]]:
        out, state = self.out, self.out / "work" / "state.pt"
        disk.check_writable(state)
        if (out / "model.safetensors").exists() and not state.exists():
            raise UserError(
                f"{out} already holds a model. Choose another folder, or pass it as --init."
            )
        models, start = self.options.models.without_drafter(), self._start()
        if models.dtype == "auto" and fast_in_bf16(pick_device(models.device)):
            models = replace(models, dtype="bfloat16")
        with MODELS.pytorch(replace(self.options, models=models), self._progress) as engine:
            config = self._config(engine, start)
            self._claim_answers()
            shards, general = self._shards(engine, config)
            recipe = replace(self.recipe, method=config.method)
            summary, counts = train(
                engine.target, config, shards, recipe, out, state, self.report, start, general
            )
        effects = {name: TrainingEffect.of(*pair) for name, pair in counts.items()}
        return {"target": self._target_name} | summary, effects

    @property
    def _target_name(self) -> str:
        return "@".join(filter(None, (self.options.models.target, self.options.models.revision)))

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
            self.tell(unchecked_target(folder))
        atomic.write(record, weights.encode())

    def _start(self) -> Drafter | None:
        if self.init is None:
            return None
        if (source := Models(drafter=self.init).drafter_source) is None:
            raise UserError(f"{self.init} has no weights to start from. Give --init a drafter.")
        checkpoint = read_checkpoint(hub.locate(source, None, hub.DRAFTER_FILES))
        for key, how in checkpoint.confirmed(self.options.models.overrides).assumed.items():
            self.tell(f"The config of {self.init} leaves {key} open. Assumed: {how}.")
        return load_drafter(source, device="cpu", dtype=torch.float32)

    def _config(self, engine: TransformersEngine, start: Drafter | None) -> DrafterConfig:
        if start is None:
            config = default_config(engine.target, engine.chat.tokenizer, self.recipe.method)
        else:
            config = as_method(start.config, self.method or start.config.method)
        config = config.overridden(self.options.models.overrides)
        check_pair(config, engine.target.model.config)
        config.slots()
        if start and (changed := [k for k, x in config if x != getattr(start.config, k)]):
            self.tell(
                f"These differ from {self.init}'s: {listed(changed)}. Tensors that it lacks start "
                "anew, those left over are dropped, and “before” is measured after that change."
            )
        return config

    def _shards(
        self, engine: TransformersEngine, config: DrafterConfig
    ) -> tuple[list[Path], list[Path]]:
        """The answers to train on, and those to the general prompts."""
        data, target, name = self.data, engine.target, self._target_name
        sets = [*data.sets, *([self._own_prompts(engine)] if data.self_prompts else [])]
        *ids, general = (
            [ask(engine, request, self.options)[0].token_ids for request in one]
            for one in (*sets, data.general)
        )
        logged = []
        if data.logged:
            logged = logged_ids(engine, data.logged, self.options, self._progress, self.tell)
        lengths = [len(prompt) + data.max_new_tokens for one in ids for prompt in one]
        longest = max([*lengths, *(len(a) + len(b) for a, b in logged)], default=0)
        if longest > (limit := config.max_position_embeddings):
            raise UserError(
                f"A prompt and its answer take {longest:,} tokens, past the context limit of "
                f"{limit:,}. Remove it, or lower --max-new-tokens."
            )
        trained = {tuple(x) for one in (*ids, (prompt for prompt, _ in logged)) for x in one}
        unseen = [x for x in general if tuple(x) not in trained]
        unseen = [x for x in unseen if len(x) + data.max_new_tokens <= limit]
        if left_out := len(general) - len(unseen):
            self.tell(f"{left_out} general prompts are trained on or too long, and are left out.")

        def reading(done: int, total: int) -> None:
            self.report("Reading the logged answers", done / (total or 1), "")

        taps = config.target_layer_ids
        how = (taps, data.max_new_tokens, data.batch_size, data.folder, self.report)
        shards = gather_answers(target, name, ids, *how)
        shards += write_logged_shards(target, name, logged, taps, data.folder, reading)
        return shards, gather_answers(target, name, [unseen], *how)

    def _own_prompts(self, engine: TransformersEngine) -> list[Request]:
        if not (tokenizer := engine.chat.tokenizer).chat_template:
            raise UserError("--self-prompts needs a target with a chat template.")

        def progress(done: int, total: int) -> None:
            self.report("Writing prompts", done / total, f"{done} of {total} batches")

        name, data = self.options.models.target, self.data
        texts = self_prompts(
            engine.target, name, tokenizer, data.self_prompts, data.folder, progress
        )
        return list(map(Request.of, texts))

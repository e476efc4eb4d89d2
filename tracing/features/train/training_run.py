"""From prompt files and logs to a trained drafter."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from dflash2 import atomic
from dflash2.errors import UserError
from dflash2.loading.target_loader import TargetLoader
from dflash2.model.config import Method
from dflash2.model.devices import fast_in_bf16, pick_device
from dflash2.training.pipeline import ReportProgress, train
from dflash2.training.recipe import Recipe
from tracing.engines.model_cache import MODELS
from tracing.engines.planning import target_loader
from tracing.features.train.effect import TrainingEffect
from tracing.features.train.gathering import Gathering
from tracing.features.train.machine import Machine
from tracing.features.train.memory_plan import Planner
from tracing.features.train.out_of_memory import if_memory_runs_out, while_training
from tracing.features.train.start import Start, drafter_config
from tracing.features.train.texts import Data, UnloadedEngine
from tracing.features.train.work_record import WorkRecord, name_with_revision, quantizing_options
from tracing.format import disk
from tracing.request.options import Options
from tracing.request.prompt_files import Tell
from tracing.request.trained_for import TrainedFor
from tracing.runs.folder import locked


@dataclass(frozen=True, kw_only=True)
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
    show_plan: Callable[[list[str]], object]

    def run(self) -> tuple[dict[str, Any], dict[str, TrainingEffect]]:
        """Leave the drafter and `training.json` in `out`. Run it again to resume."""
        with locked(self.out):
            summary, effects = self._train()
            summary["acceptance"] = {name: asdict(effect) for name, effect in effects.items()}
            atomic.write(self.out / "training.json", json.dumps(summary, indent=2).encode() + b"\n")
        return summary, effects

    def _train(self) -> tuple[dict[str, Any], dict[str, TrainingEffect]]:
        out = self.out
        disk.check_writable(self._state)
        if (out / "model.safetensors").exists() and not self._state.exists():
            raise UserError(
                f"{out} already holds a model. Choose another folder, or pass it as --init."
            )
        gathering = self._gathering()
        gathered = gathering.run()
        planner = gathering.planner
        if not planner.resumes:  # a saved state goes on only with the target that it began with
            raw = not gathering.unloaded.chat.tokenizer.chat_template
            TrainedFor.of(planner.models, gathered.target, raw).save(out)

        config = planner.config
        steps = gathered.plan.steps
        with if_memory_runs_out(while_training(self.data.folder)):
            summary, counts = train(
                gathered.ends.beside(steps.device),
                config,
                gathered.shards,
                gathered.general_shards,
                replace(self.recipe, method=config.method),
                init=None if gathering.start is None else gathering.start.source,
                device=steps.device,
                answers_per_pass=steps.answers_per_pass,
                out=out,
                state=self._state,
                report=self.report,
            )
        effects = {
            name: TrainingEffect.of(before, after, config.slots())
            for name, (before, after) in counts.items()
        }
        target = {
            "target": name_with_revision(planner.models),
            "quantization": gathered.target.quantization_name,
        }
        return target | summary | {"memory_plan": gathered.plan.summary()}, effects

    @property
    def _state(self) -> Path:
        return self.out / "work" / "state.pt"

    def _gathering(self) -> Gathering:
        """Settle all that the configs tell. Only small files are downloaded."""
        MODELS.free()  # the plan counts from an empty memory
        start = None if self.init is None else Start(self.init, self.options.models, self.tell)
        models = self.options.models.without_drafter()
        if models.dtype == "auto" and fast_in_bf16(pick_device(models.device)):
            models = replace(models, dtype="bfloat16")
        loader = target_loader(models, lambda text, share: self.report(text, share or 0, ""))
        unloaded = UnloadedEngine(replace(self.options, models=models), loader)
        return Gathering(
            planner=self._planner(loader, unloaded, start),
            unloaded=unloaded,
            start=start,
            out=self.out,
            report=self.report,
            tell=self.tell,
            show_plan=self.show_plan,
        )

    def _planner(
        self, loader: TargetLoader, unloaded: UnloadedEngine, start: Start | None
    ) -> Planner:
        models = unloaded.models
        resumes = self._state.exists()
        quantizing = quantizing_options(models, loader.config)
        record = WorkRecord.read(self.out)
        if resumes:
            record.check_quantizing(quantizing, self.out)
        return Planner(
            machine=Machine(loader.device, models.engine_args.get("max_memory") or {}),
            models=models,
            loader=loader,
            config=drafter_config(unloaded, start, self.method, self.options.models.overrides),
            start=None if start is None else start.shapes(),
            data=self.data,
            anchors=self.recipe.anchors_per_answer,
            record=record.model_copy(update={"quantizing": quantizing}),
            resumes=resumes,
        )

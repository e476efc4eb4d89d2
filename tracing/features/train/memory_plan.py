"""The plan of a training's memory, made from configs before any weights are downloaded.

The target and the drafter take turns. The target first writes or reads the answers. Then its
layers are freed, and the drafter trains beside its head.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from dflash2.loading.placement import TooLarge, place
from dflash2.loading.target_loader import TargetLoader
from dflash2.model.config import DrafterConfig
from dflash2.model.devices import fast_in_bf16
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.model.weight_layout import packing_bytes
from dflash2.training.answer_store import grouped_by_tokens, logged_shard_path, shard_path
from dflash2.training.drafter_memory import DrafterMemory
from dflash2.training.target_memory import TargetMemory
from dflash2.training.trainer import ANSWERS_PER_PASS
from tracing.engines.interface import silent
from tracing.engines.planning import plan_loading
from tracing.features.train.answering_plan import USUAL_BATCH, Answering, AnsweringPlan
from tracing.features.train.machine import HOST, Machine, TargetLayout, Usage, fit, taken
from tracing.features.train.step_plan import StepPlan, Steps, halving
from tracing.features.train.texts import Data, Texts
from tracing.features.train.work_record import WorkRecord, name_with_revision
from tracing.request.models import Models


@dataclass(frozen=True)
class MemoryPlan:
    """What was chosen so that each stage of a training fits."""

    answering: AnsweringPlan
    steps: StepPlan

    def lines(self) -> list[str]:
        """The plan for its user, with one line for each stage that has work to do."""
        lines = []
        answering = taken(self.answering.usages)
        if sizes := self.answering.batch_sizes:
            batch = f"up to {max(sizes)} at a time"
            if lowered := self.answering.lowered:
                span = " to ".join(map(str, sorted({min(lowered), max(sizes)})))
                batch = f"{span} at a time (fewer than usual, to fit)"
            lines.append(f"The target answers prompts {batch}, using {answering}.")
        elif answering:
            lines.append(f"The target reads the logged answers, using {answering}.")
        lines.append(
            f"The drafter trains on answers {self.steps.answers_per_pass} at a time, using "
            f"{taken(self.steps.usages)}."
        )
        return lines

    def summary(self) -> dict[str, Any]:
        """The plan as `training.json` holds it."""
        return {
            "prompts_per_file": self.answering.prompts_per_file,
            "largest_batch": max(self.answering.batch_sizes, default=None),
            "answers_per_pass": self.steps.answers_per_pass,
            "answering_bytes": _by_memory(self.answering.usages),
            "training_bytes": _by_memory(self.steps.usages),
        }


def _by_memory(usages: Sequence[Usage]) -> dict[str, int]:
    return {str(usage.memory): usage.needed for usage in usages}


@dataclass(frozen=True, kw_only=True)
class Planner:
    """All that decides a training's memory, apart from its texts."""

    machine: Machine  # with nothing loaded
    models: Models
    loader: TargetLoader
    config: DrafterConfig
    start: Drafter | None  # on the meta device
    data: Data
    anchors: int
    record: WorkRecord
    resumes: bool  # from a saved state

    @property
    def answers_name(self) -> str:
        """The target's name in the names of its answers' files."""
        return self.record.named(name_with_revision(self.models))

    def steps(self, texts: Texts) -> StepPlan:
        """Plan the drafter's training, or refuse it."""
        device = self.machine.device
        memory = DrafterMemory(
            config=self.config,
            start=self.start,
            target_dtype=self.loader.dtype,
            autocast=fast_in_bf16(device),
            fused_attention=device.type == "cpu",  # CUDA fuses a mask or grouped heads, not both
        )
        steps = Steps(
            machine=self.machine,
            memory=memory,
            any_gpu=self.models.device == "auto",
            tokens=texts.longest,
            general_tokens=texts.longest_general,
            anchors=min(self.anchors, texts.longest_answer),
        )
        kept = self.record.answers_per_pass if self.resumes else None
        return steps.plan(kept or ANSWERS_PER_PASS)

    def placed(self, texts: Texts) -> tuple[Models, Answering | None]:
        """The options to load the target with, and how it will then answer.

        Where the user's own device map puts it is known only once it has loaded: see `as_loaded`.
        """
        if "device_map" in self.models.engine_args:
            return self.models, None
        _, plan = plan_loading(self.models, silent)
        answering = self._answering(self.machine, self._layout(plan.placement))
        one_text = self._memory.reading(max(texts.longest, texts.longest_general), in_file=0)
        if not fit(self.machine.usages([answering.layout.needs(one_text)])):
            # The engine keeps room for a usual text. More GPUs may have it for this one.
            footprint = self.loader.footprint.with_cache(one_text.cache + one_text.one_pass)
            any_gpu = self.models.device == "auto"
            caps = self.machine.max_memory
            with suppress(TooLarge):
                wider = place(
                    footprint, one_text.one_pass, self.machine.device, any_gpu, None, caps
                )
                models = replace(self.models, engine_args=self.models.engine_args | wider)
                return models, self._answering(self.machine, self._layout(wider))
        return self.models, answering

    def as_loaded(self, target: Target) -> Answering:
        """How a target will answer in the memory that is free beside it now."""
        layout = TargetLayout.loaded(self.loader.footprint, target.devices)
        return self._answering(Machine(self.machine.device, max_memory={}), layout)

    def answers(self, answering: Answering, texts: Texts) -> AnsweringPlan:
        """Plan the answers that are not on disk yet, or refuse them."""
        kept = (self.data.folder, self.answers_name, self.config.target_layer_ids)
        groups = grouped_by_tokens(texts.logged)
        unread = [group for group in groups if not logged_shard_path(*kept, group).exists()]
        path_of = partial(shard_path, *kept, texts.max_new_tokens)
        return answering.plan(texts, self._file_sizes(), path_of, unread)

    def _file_sizes(self) -> list[int]:
        """The numbers of prompts that a file of answers may hold, the best first.

        It decides the answers' order, and so a saved state goes on only with its own.
        """
        given = self.data.batch_size
        first = self.record.prompts_per_file or given or USUAL_BATCH
        if self.resumes:
            return [first]
        return halving(first) if given is None else [max(first, given), given]

    @property
    def _memory(self) -> TargetMemory:
        eager = self.models.engine_args.get("attn_implementation") == "eager"
        gpu_in_float32 = self.machine.device.type != "cpu" and self.loader.dtype == torch.float32
        return TargetMemory(
            config=self.loader.config,
            dtype=self.loader.dtype,
            taps=len(self.config.target_layer_ids),
            fused_attention=not eager and not gpu_in_float32,
        )

    def _layout(self, loading: dict[str, Any]) -> TargetLayout:
        footprint = self.loader.footprint
        layout = TargetLayout.planned(footprint, loading)
        if self.models.engine_args.get("pack_weights", True):
            packed = packing_bytes(footprint.total, self.machine.device, self.loader.dtype)
            layout.weights[HOST] += packed
        return layout

    def _answering(self, machine: Machine, layout: TargetLayout) -> Answering:
        return Answering(
            machine=machine,
            layout=layout,
            memory=self._memory,
            max_new_tokens=self.data.max_new_tokens,
            given_batch=self.data.batch_size,
            quantized=self.loader.quantization is not None,
        )

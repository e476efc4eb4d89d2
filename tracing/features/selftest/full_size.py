"""The self-test at the published shapes. The weights load as zeros, and are then made random."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers

from dflash2.advice import with_values
from dflash2.english import counted
from dflash2.errors import DoesNotFit
from dflash2.loading.memory_plan import Plan
from dflash2.loading.placement import gigabytes
from dflash2.model.devices import pick_device
from dflash2.model.drafter import Drafter
from tracing.engines.interface import silent
from tracing.engines.model_cache import MODELS
from tracing.engines.planning import plan_loading
from tracing.engines.pytorch import TransformersEngine
from tracing.features.selftest import checkpoints, checks, shapes, vllm_checks
from tracing.features.selftest.measures import measure
from tracing.features.selftest.outcome import Check, CheckSkipped
from tracing.features.selftest.reference import Reference
from tracing.request.options import Options, resolve

_PERIOD = 4  # the hybrid's layers repeat in fours
_WEIGHT_SPREAD = 0.02


class FullSize:
    """The checks on the published pair's shapes, with as many of its layers as fit."""

    def __init__(
        self, folder: Path, given: Mapping[str, Any], vllm_arguments: Mapping[str, Any]
    ) -> None:
        self._folder = folder
        self._given = given
        self._vllm_arguments = vllm_arguments
        self._whole: int = shapes.PUBLISHED_TARGET["num_hidden_layers"]
        self._on_cpu = pick_device(given["device"]).type == "cpu"  # where each layer takes long
        self._layers: int | None = None  # set once they have loaded
        self.figures: dict[str, Any] | None = None

    def checks(self) -> Iterator[Check]:
        yield "Full size: loading", self._load
        yield "Full size: timing", self._time
        yield "Full size: rollback", self._roll_back
        yield "Full size: vLLM with its defaults", self._start_vllm

    def fit(self) -> str:
        """Say whether the published pair would fit in the memory that is free now."""
        try:
            plan = self._plan(self._whole)
        except DoesNotFit as error:
            if error.changes:
                return f"does not fit: the models {error.need}. Add " + with_values(error.changes)
            return f"does not fit: the models {error.need}"
        needs = plan.needs
        text = (
            f"fits on {' + '.join(_devices(plan))}, in {gigabytes(needs.total)} GB with "
            f"{needs.tokens:,} tokens of context"
        )
        return f"{text} and the embedding on the CPU" if needs.embedding_on_cpu else text

    def _options(self, layers: int) -> Options:
        folder = self._folder / f"{layers}-layers"
        if not folder.exists():  # written again, they would load again, as zeros
            checkpoints.write_configs(*shapes.with_depth(layers), folder)
        model_folders = {role: folder / role for role in ("target", "drafter")}
        return resolve({**self._given, **model_folders, "engine_args": {"pack_weights": False}})

    def _plan(self, layers: int) -> Plan:
        """The plan for a target of this depth. Raises `DoesNotFit` if there is none."""
        _, plan = plan_loading(self._options(layers).models, silent)
        return plan

    def _depth(self) -> int:
        """The layers to load: all if they fit, or else fewer than fit, to leave the checks room."""
        most = _PERIOD if self._on_cpu else self._whole // 2
        for layers in (self._whole, *range(most, 0, -_PERIOD)):
            try:
                self._plan(layers)
                return layers if layers == self._whole else max(_PERIOD, layers - _PERIOD)
            except DoesNotFit as error:
                need = error.need
        raise CheckSkipped(f"even with {_PERIOD} of {self._whole} layers the models {need}")

    def _load(self) -> str:
        MODELS.free()
        layers = self._depth()
        options = self._options(layers)
        target_config, drafter_config = shapes.with_depth(layers)
        with torch.device("meta"):
            target = transformers.Qwen3_5ForConditionalGeneration(target_config)
            drafter = Drafter(drafter_config)
        checkpoints.write_zeros(target, Path(options.models.target))
        checkpoints.write_zeros(drafter, Path(options.models.drafter))
        with MODELS.pytorch(options) as engine:
            torch.manual_seed(0)
            shapes.with_long_memory(checkpoints.randomized(engine.target.model, _WEIGHT_SPREAD))
            checkpoints.randomized(engine.drafter, _WEIGHT_SPREAD)
            where = engine.describe(options.settings).device
        self._layers = layers
        detail = f"the published widths, with {layers} of {self._whole} layers, on {where}"
        if options.models.quantize != "none":
            detail += f", quantised to {options.models.quantize}"
        if layers < self._whole:
            detail += "; the whole does not fit, so the figures are not the real target's"
        return detail

    def _engine(self) -> TransformersEngine:
        if self._layers is None:
            raise CheckSkipped("needs the loaded models")
        with MODELS.pytorch(self._options(self._layers)) as engine:
            return engine

    def _time(self) -> str:
        prompt = checks.PROMPT if self._on_cpu else checks.PROMPT * 10
        figures = measure(self._engine(), prompt)
        self.figures = {"layers": self._layers, "published_layers": self._whole} | figures
        return f"{figures['steps']} steps each of traced, untraced and plain decoding"

    def _roll_back(self) -> str:
        target = self._engine().target
        return checks.rollback(target, Reference.of(target, checks.PROMPT, checks.TOKENS))

    def _start_vllm(self) -> str:
        MODELS.free()
        options = self._options(self._whole)
        if options.models.quantize != "none":
            raise CheckSkipped("--quantize is for the transformers engine")
        vllm_checks.require_vllm(options)
        if self._layers != self._whole:
            raise CheckSkipped("needs room for all the layers")
        if len(_devices(self._plan(self._whole))) > 1 and not self._vllm_arguments:
            raise CheckSkipped("one GPU is too small; add --engine-arg tensor_parallel_size=N")
        arguments = {"load_format": "dummy", **self._vllm_arguments}
        options = replace(options, models=replace(options.models, engine_args=arguments))
        trace, context = vllm_checks.traced(options, checks.PROMPT)
        steps = counted(len(trace.steps), "step")
        return f"started with a context of {context:,} tokens, and traced {steps}"


def _devices(plan: Plan) -> list[str]:
    """The names of the devices that a plan puts the target on."""
    places = plan.placement["device_map"].values()
    return sorted({f"cuda:{place}" if isinstance(place, int) else str(place) for place in places})

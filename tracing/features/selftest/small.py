"""The self-test on small random models of the real classes."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers.utils import is_bitsandbytes_available

from dflash2.loading.bitsandbytes_settings import PRESETS
from dflash2.loading.placement import spread
from dflash2.loading.target_loader import load_target
from dflash2.model.config import Method
from dflash2.model.devices import pick_device, pick_dtype
from dflash2.model.target import Target
from tracing.engines.interface import silent
from tracing.engines.model_cache import MODELS
from tracing.engines.planning import target_loader
from tracing.engines.pytorch import TransformersEngine
from tracing.features.selftest import checkpoints, checks, vllm_checks
from tracing.features.selftest.checks import PROMPT
from tracing.features.selftest.outcome import Check, CheckSkipped, Failed
from tracing.features.selftest.reference import Reference
from tracing.format.trace import Trace
from tracing.request.options import Options, resolve

_PAIRS: dict[str, Method] = {"Qwen3.8": "dflash2", "Muse Glimmer": "dflash", "Qwen3": "dspark"}
_METHOD_NAMES = {"dflash2": "DFlash2", "dflash": "DFlash", "dspark": "DSpark"}
_SMALL_VLLM = {"gpu_memory_utilization": 0.3, "max_model_len": 512, "max_num_seqs": 4}


class SmallModels:
    """The checks on small pairs, whose checkpoints are written into a folder on first use."""

    def __init__(
        self, folder: Path, given: Mapping[str, Any], vllm_arguments: Mapping[str, Any]
    ) -> None:
        self._folder = folder
        self._given = {**given, "quantize": "none"}  # quantising has checks of its own
        self._vllm_arguments = vllm_arguments
        self.device = pick_device(given["device"])
        self._references: dict[tuple[str, str], Reference] = {}
        self._eager: Trace | None = None

    def checks(self) -> Iterator[Check]:
        for name, method in _PAIRS.items():
            pair = f"{name} class + {_METHOD_NAMES[method]}"
            yield f"{pair}: rollback", partial(self._rollback, name)
            yield f"{pair}: lossless", partial(self._lossless, name)
            yield f"{pair}: tracing", partial(self._tracing, name)
        for quantize in PRESETS:
            yield f"Qwen3.8 class quantised to {quantize}", partial(self._quantized, quantize)
        dtype = pick_dtype(self._given["dtype"], self.device)
        yield "Rejection sampling", partial(checks.sampling, self.device)
        yield "Compiled against eager", partial(checks.compiling, self.device, dtype)
        yield "Offloaded head and embedding", self._offloaded
        yield "Several GPUs", self._spread
        yield "vLLM: eager against PyTorch", self._vllm_eager
        yield "vLLM: CUDA graphs against eager", self._vllm_graphs

    def _options(self, name: str, **changes: Any) -> Options:
        target = self._folder / name
        drafter = self._folder / _PAIRS[name]
        if not (drafter / "config.json").exists():
            checkpoints.write_small_target(name, target)
            checkpoints.write_small_drafter(_PAIRS[name], drafter)
        return resolve(self._given | {"target": target, "drafter": drafter} | changes)

    def _engine(self, name: str, **changes: Any) -> TransformersEngine:
        with MODELS.pytorch(self._options(name, **changes)) as engine:
            return engine

    def _reference(self, name: str, quantize: str = "none") -> Reference:
        if (name, quantize) not in self._references:
            target = self._engine(name, quantize=quantize).target
            exact = self._exact_twin(name, quantize)
            self._references[name, quantize] = Reference.of(target, PROMPT, checks.TOKENS, exact)
        return self._references[name, quantize]

    def _exact_twin(self, name: str, quantize: str) -> Target | None:
        """The same target in float32 on the CPU, or None if even that would not be exact."""
        if quantize == "8bit":  # it rounds each layer's input to 8 bits, in any precision
            return None
        return load_target(self._folder / name, device="cpu", dtype="float32", quantize=quantize)

    def _rollback(self, name: str) -> str:
        return checks.rollback(self._engine(name).target, self._reference(name))

    def _lossless(self, name: str, **changes: Any) -> str:
        reference = self._reference(name, changes.get("quantize", "none"))
        engine = self._engine(name, **changes)
        assert engine.drafter is not None
        return checks.lossless(engine.target, engine.drafter, reference)

    def _tracing(self, name: str) -> str:
        return checks.tracing(self._engine(name), PROMPT)

    def _quantized(self, quantize: str) -> str:
        """Check the rollback, the text and the tracing of a target that bitsandbytes quantises."""
        if not is_bitsandbytes_available():
            raise CheckSkipped("needs the package bitsandbytes")
        name = "Qwen3.8"
        reference = self._reference(name, quantize)
        engine = self._engine(name, quantize=quantize)
        rolled_back = checks.rollback(engine.target, reference)
        checks.tracing(engine, PROMPT)
        return f"{self._lossless(name, quantize=quantize)}; after a rollback at {rolled_back}"

    def _offloaded(self) -> str:
        """Check a target whose head and embedding lie on the disk."""
        logging.getLogger("accelerate.big_modeling").setLevel(logging.ERROR)  # or it warns
        here = (self.device.index or 0) if self.device.type == "cuda" else self.device.type
        places = dict.fromkeys(("model.layers", "model.norm", "model.rotary_emb"), here)
        places |= dict.fromkeys(("model.embed_tokens", "lm_head"), "disk")
        arguments = {"device_map": places, "offload_folder": str(self._folder / "offload")}
        detail = self._lossless("Qwen3.8", engine_args=arguments)
        checks.tracing(self._engine("Qwen3.8", engine_args=arguments), PROMPT)  # with the real head
        return detail

    def _spread(self) -> str:
        """Check a target that is spread over two GPUs, as if each were too small for it."""
        if self._given["device"] != "auto" or torch.cuda.device_count() < 2:
            raise CheckSkipped("needs two GPUs, and --device auto")
        footprint = target_loader(self._options("Qwen3.8").models, silent).footprint
        room = dict.fromkeys((0, 1), int(0.8 * footprint.total))
        arguments = {"device_map": spread(footprint, 0, room)}
        detail = self._lossless("Qwen3.8", engine_args=arguments)
        engine = self._engine("Qwen3.8", engine_args=arguments)
        if len(engine.target.devices) < 2:
            raise Failed("the target was not spread")
        checks.tracing(engine, PROMPT)
        return f"on {len(engine.target.devices)} GPUs, {detail}"

    def _on_vllm(self, **arguments: Any) -> tuple[Trace, str]:
        """A trace from vLLM, and how it agrees with the transformers engine."""
        name = "Qwen3.8"
        options = self._options(
            name, engine_args={**_SMALL_VLLM, **arguments, **self._vllm_arguments}
        )
        vllm_checks.require_vllm(options)
        trace, _ = vllm_checks.traced(options, PROMPT)
        return trace, vllm_checks.against_pytorch(trace, self._engine(name), self._reference(name))

    def _vllm_eager(self) -> str:
        self._eager, detail = self._on_vllm(enforce_eager=True)
        return detail

    def _vllm_graphs(self) -> str:
        if self._eager is None:
            raise CheckSkipped("needs the check before it")
        if not _has_graphs(self.device):
            raise CheckSkipped("needs a CUDA GPU")
        graphed, _ = self._on_vllm()
        return vllm_checks.graphs_against_eager(graphed, self._eager, self._reference("Qwen3.8"))


def _has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"

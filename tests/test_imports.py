"""Viewing needs no torch, and the help needs next to nothing."""

import subprocess
import sys

from tests.conftest import ROOT
from tracing.cli.main import COMMANDS

# Only these may import torch or Transformers at their top. Others import them within a function.
NEED_MODELS = (
    "tracing.engines.ablated_proposer",
    "tracing.engines.chat",
    "tracing.engines.clock",
    "tracing.engines.planning",
    "tracing.engines.pytorch",
    "tracing.engines.recorder",
    "tracing.engines.replayer",
    "tracing.engines.small_drafter",
    "tracing.engines.vllm.arguments",
    "tracing.engines.vllm.base",
    "tracing.engines.vllm.description",
    "tracing.engines.vllm.inspection",
    "tracing.engines.vllm.offline",
    "tracing.engines.vllm.remote",
    "tracing.engines.vllm.route",
    "tracing.engines.vllm.startup",
    "tracing.engines.vllm.worker",
    "tracing.features.doctor.probing.search",
    "tracing.features.selftest",
    "tracing.features.train.answering_plan",
    "tracing.features.train.gathering",
    "tracing.features.train.machine",
    "tracing.features.train.memory_plan",
    "tracing.features.train.start",
    "tracing.features.train.step_plan",
    "tracing.features.train.texts",
    "tracing.features.train.training_run",
    "tracing.features.train.work_record",
)


def needs_models(module):
    return any(module == name or module.startswith(f"{name}.") for name in NEED_MODELS)


def loaded_after(*modules):
    """The top-level packages that a new process holds once it has imported these modules."""
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    return {name.partition(".")[0] for name in printed.split()}


def test_only_the_listed_modules_load_torch():
    files = (path.relative_to(ROOT) for path in (ROOT / "tracing").rglob("*.py"))
    modules = [".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in files]
    light = [name for name in modules if not needs_models(name)]
    light.remove("tracing.cli.__main__")
    assert "tracing.features.doctor" in light
    assert not loaded_after(*light) & {"torch", "transformers", "vllm"}


def test_the_help_loads_no_heavy_package():
    loaded = loaded_after("tracing.cli.main", *(f"tracing.cli.{name}" for name in COMMANDS))
    assert not loaded & {"torch", "pandas", "numpy", "scipy", "httpx", "gradio"}

"""The self-test: will this machine run the real models? It needs no network and no weights."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from dflash2.errors import UserError
from dflash2.model.devices import dtype_name, pick_device, pick_dtype
from tracing.engines.interface import Progress, silent
from tracing.engines.model_cache import MODELS
from tracing.features.selftest.full_size import FullSize
from tracing.features.selftest.machine import check_device, describe_machine
from tracing.features.selftest.outcome import Report, attempt, without_paths
from tracing.features.selftest.small import SmallModels
from tracing.request.flags import for_the_command_line
from tracing.request.models import Models


def selftest(given: Mapping[str, Any], full_size: bool, progress: Progress = silent) -> Report:
    """Check the device, and if it works, run every other check.

    `given` may hold `device`, `dtype`, `hub_kernels`, `quantize` for the published shapes, and
    `engine_args` for vLLM.
    """
    given = dict(given)
    vllm_arguments = given.pop("engine_args", {})
    device = given.setdefault("device", "auto")
    dtype = given.get("dtype", "auto")
    # These raise on a wrong option, which is the user's error and not a failed check.
    Models(quantize=given.get("quantize", "none"))
    pick_device(device)
    pick_dtype(dtype, pick_device("cpu"))
    report = Report(describe_machine(), [attempt("Device", partial(check_device, device, dtype))])
    if not report.passed:
        return report
    given["dtype"] = dtype_name(pick_dtype(dtype, pick_device(device)))
    # A temporary folder may lie in memory, where reading the large checkpoint would fill its holes.
    parent = user_cache_path("dflash2-lens", ensure_exists=True) if full_size else None
    with tempfile.TemporaryDirectory(prefix="selftest-", dir=parent) as folder:
        large = FullSize(Path(folder), given, vllm_arguments)
        report.machine["Qwen3.8-27B + DFlash2"] = _whether_it_fits(large)
        checks = list(SmallModels(Path(folder), given, vllm_arguments).checks())
        if full_size:
            checks += large.checks()
        try:
            for done, (name, check) in enumerate(checks):
                progress(name, done / len(checks))
                report.checks.append(attempt(name, check))
        finally:
            MODELS.free()
    report.full_size = large.figures
    return report


def _whether_it_fits(large: FullSize) -> str:
    try:
        return for_the_command_line(large.fit())
    except UserError as error:  # the checks will fail on it too
        return without_paths(for_the_command_line(error.message))

"""The self-test's own checks on a real GPU, in both precisions, where none may be skipped."""

import pytest
import torch

import tracing
from tracing.features.selftest.outcome import attempt
from tracing.features.selftest.small import SmallModels

pytestmark = pytest.mark.gpu
NAMES = [name for name, _ in SmallModels(None, {"device": "cpu", "dtype": "auto"}, {}).checks()]


@pytest.fixture(scope="module", params=["bfloat16", "float32"])
def checks(request, tmp_path_factory):
    given = {"device": "auto", "dtype": request.param}
    yield dict(SmallModels(tmp_path_factory.mktemp("gpu"), given, {}).checks())
    tracing.free_models()


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("vLLM")])
def test_the_self_test_passes(name, checks):
    if name == "Several GPUs" and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    if "quantised" in name:
        pytest.importorskip("bitsandbytes")
    result = attempt(name, checks[name])
    assert result.status == "passed", result.detail


def test_the_default_is_bf16_with_event_timings(pair):
    trace = tracing.record("Hello", **pair | {"device": "auto", "temperature": 1.0})
    assert trace.run.dtype == trace.run.drafter.dtype == "bfloat16"
    assert all(step.timings["verify"] > 0 for step in trace.steps)

"""The self-test's checks of the real vLLM."""

import pytest

import tracing
from tests.vllm.conftest import ON_CPU, SMALL_MACHINE
from tracing.features.selftest import vllm_checks
from tracing.features.selftest.outcome import Failed, attempt
from tracing.features.selftest.small import SmallModels

EAGER, GRAPHS = "vLLM: eager against PyTorch", "vLLM: CUDA graphs against eager"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    given = {"device": "auto", "dtype": "float32" if ON_CPU else "bfloat16"}
    arguments = SMALL_MACHINE | {"kv_cache_memory_bytes": 256 << 20} if ON_CPU else {}
    models = SmallModels(tmp_path_factory.mktemp("selftest"), given, arguments)
    models.eager = attempt(EAGER, dict(models.checks())[EAGER])
    yield models
    tracing.free_models()


def test_vllm_agrees_with_pytorch_on_the_hybrid(suite):
    assert suite.eager.status == "passed", suite.eager.detail


@pytest.mark.gpu
def test_cuda_graphs_give_the_same_trace_as_eager(suite):
    result = attempt(GRAPHS, dict(suite.checks())[GRAPHS])
    assert result.status == "passed", result.detail


def test_planted_differences_fail(suite):
    eager, reference = suite._eager, suite._reference("Qwen3.8")
    graphed = eager.model_copy(deep=True)
    compare = lambda: vllm_checks.graphs_against_eager(graphed, eager, reference)  # noqa: E731
    assert attempt(GRAPHS, compare).status == "skipped"  # it was eager too
    graphed.run.engine_args["enforce_eager"] = False
    assert attempt(GRAPHS, compare).status == "passed"
    graphed.steps[2].scores = graphed.steps[1].scores  # a buffer that a replay did not write
    assert "step 2" in attempt(GRAPHS, compare).detail
    graphed.output.token_ids[5] ^= 1
    with pytest.raises(Failed, match="token 5 is not"):
        vllm_checks.against_pytorch(graphed, suite._engine("Qwen3.8"), reference)

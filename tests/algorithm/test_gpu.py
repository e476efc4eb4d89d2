import pytest
import torch

import tracing
from dflash2 import Settings, Target, generate
from dflash2.convolution import convolve
from tests import tiny
from tests.algorithm.test_lossless import PATTERN, PROMPT, script_drafts

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("kind", ["llama", "sliding", "hybrid", "muse"])
def test_rollback_is_exact_with_gpu_kernels(kind, monkeypatch):
    model = tiny.target(kind).cuda()
    answer = tiny.reference(model, PROMPT, 64)
    script_drafts(monkeypatch, answer, PATTERN)
    commits = generate(Target(model), tiny.drafter().cuda(), PROMPT, Settings(max_new_tokens=64))
    assert tiny.emitted(commits) == answer


@torch.inference_mode()
def test_the_compiled_convolution_equals_the_eager_one():
    inputs = [
        torch.randn(shape, device="cuda") for shape in ((1, 1, 8, 64), (2, 64), (1, 1, 8, 2, 4))
    ]
    torch.testing.assert_close(convolve(*inputs), convolve.__wrapped__(*inputs))


def test_the_default_is_bf16_with_event_timings(pair):
    trace = tracing.record("Hello", **pair | {"device": "auto", "temperature": 1.0})
    assert trace.run.dtype == trace.run.drafter.dtype == "bfloat16"
    assert all(step.timings["verify"] > 0 for step in trace.steps)


def test_a_target_spread_over_two_gpus(pair):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    places = {f"model.layers.{i}": i // 2 for i in range(tiny.LAYERS)}
    places |= {"model.embed_tokens": 0, "model.rotary_emb": 0, "model.norm": 1, "lm_head": 1}
    options = pair | {"device": "auto", "dtype": "float32", "engine_args": {"device_map": places}}
    assert tracing.record("Hello", **options).output == tracing.record("Hello", **pair).output

"""The options of vLLM that change its drafts, and a key of a drafter's config that it ignores."""

import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import tracing
from tests.lattices import assert_close
from tests.vllm.conftest import ARGUMENTS, UNSEEN
from tests.vllm.serving import KEY, serving
from tests.vllm.test_drafters import changed_copy
from tracing.engines.model_cache import MODELS
from tracing.engines.vllm import inspection
from tracing.engines.vllm.arguments import vllm_version
from tracing.request.options import resolve

pytestmark = pytest.mark.skipif(vllm_version() < (0, 36), reason="it has no draft temperature")
SCALE = 2.5


def with_speculative(options, **config):
    return options | {"engine_args": ARGUMENTS | {"speculative_config": config}}


def traced_with_vllms_q(options, monkeypatch):
    """A trace, and the q [slots, vocabulary] that vLLM's verify was given, by anchor position."""
    from vllm.v1.worker.gpu.spec_decode import rejection_sampler

    with MODELS.engine(resolve(options)):
        from tracing.engines.vllm import worker
    real = rejection_sampler.rejection_sample
    q_by_position = {}

    def spy(logits, drafted, tokens, bounds, positions, requests, *more, draft_temperature, **rest):
        request = int(requests[0])
        temperature = draft_temperature[request]
        assert worker.STATE.runner.speculator.temperature[request] == temperature  # of its draws
        assert drafted.row_mapping is None
        q_by_position[int(positions[0])] = (drafted.values[request] / temperature).softmax(-1)
        leading = (logits, drafted, tokens, bounds, positions, requests)
        return real(*leading, *more, draft_temperature=draft_temperature, **rest)

    monkeypatch.setattr(rejection_sampler, "rejection_sample", spy)
    return tracing.record(UNSEEN, **options), q_by_position


# vLLM raises a temperature below 0.01 to that, before it applies the scale.
@pytest.mark.parametrize("temperature", [0.8, 0.001])
def test_q_is_the_one_that_vllm_verified_with(temperature, on_vllm, monkeypatch):
    options = with_speculative(on_vllm, draft_temperature_scale=SCALE)
    options |= {"temperature": temperature, "max_new_tokens": 16}
    trace, q_by_position = traced_with_vllms_q(options, monkeypatch)
    assert trace.run.engine_args["draft_temperature_scale"] == SCALE
    for step in trace.steps:
        q = q_by_position[step.position]
        np.testing.assert_allclose(step.q, q.gather(1, torch.tensor(step.candidates)), atol=1e-4)
        of_path = q.gather(1, torch.tensor(step.path)[:, None])[:, 0]
        np.testing.assert_allclose([pick.q for pick in step.picks], of_path, atol=1e-4)
    assert any(0.01 < max(row) < 0.99 for step in trace.steps for row in step.q)


def test_a_scale_of_zero_is_recorded_as_greedy_drafts(on_vllm):
    options = with_speculative(on_vllm, draft_temperature_scale=0)
    trace = tracing.record("one", **options, temperature=0.8)
    assert trace.run.draft_sampling == "greedy"
    assert {pick.q for step in trace.steps for pick in step.picks} == {1}


def test_a_markov_head_that_is_cut_short_is_not_called_a_fault(models, on_vllm):
    options = with_speculative(on_vllm, dspark_draft_topk=1) | {"drafter": models / "dspark"}
    trace = tracing.record(UNSEEN, **options)
    findings = tracing.doctor([trace, tracing.replay(trace)]).set_index("code").evidence
    assert "each slot's top 1" in findings["draft-option"]
    assert "different tokens" in findings["cannot-tell"] and "engine-differs" not in findings


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("prefill_skip_draft_verification", True, "prefill_skip_draft_verification is on"),
        ("prefill_context_kv_only", True, "prefill_context_kv_only is on"),
        ("method", "single_forward", "its method single_forward"),
    ],
)
def test_modes_with_no_drafts_to_see_are_refused(key, value, named):
    """Only the configs are real, since these modes need a second server or a larger model."""
    from vllm.config import ParallelConfig, SpeculativeConfig

    speculative = SpeculativeConfig(method="ngram", num_speculative_tokens=3)
    config = SimpleNamespace(speculative_config=speculative, parallel_config=ParallelConfig())
    runner = SimpleNamespace(vllm_config=config)
    assert inspection.unsupported(runner) is None
    assert getattr(speculative, key) != value
    setattr(speculative, key, value)
    assert named in inspection.unsupported(runner)


def test_a_server_reports_its_scale_and_that_it_ignores_gemmas_norm(models, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    shutil.copytree(models / "target", tmp_path / "target")
    changed_copy(models / "dflash2", tmp_path / "dflash2", use_gemma_norm=True)
    config = {"draft_sample_method": "probabilistic", "draft_temperature_scale": SCALE}
    with serving(sys.executable, tmp_path, tmp_path, speculative=config) as server:
        trace = tracing.record(UNSEEN, server=server, temperature=0.8, max_new_tokens=10)
    for step in trace.steps:
        q = (torch.tensor(step.walk_scores) / (0.8 * SCALE)).softmax(-1)
        np.testing.assert_allclose(step.q, q, atol=2e-3)

    assert trace.run.checkpoint_settings == {"use_gemma_norm": True}
    replayed = tracing.replay(trace)  # with the plain norm, as vLLM ran it
    for step, again in zip(trace.steps, replayed.steps, strict=True):
        assert_close(step, again, "unary", "scores")
    findings = tracing.doctor(trace).set_index("code").evidence
    assert "2.5 times" in findings["draft-option"]
    assert "use_gemma_norm = false" in findings["settings-changed"]

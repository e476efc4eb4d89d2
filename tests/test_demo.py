"""The demo pair: its quality, and the faults that can be planted in it."""

import pytest
import torch

import tracing
from dflash2 import load_drafter, save_drafter
from tests import tiny
from tracing.bundled.assets import asset
from tracing.bundled.gallery import example
from tracing.engines.model_cache import MODELS
from tracing.request.options import resolve

pytestmark = pytest.mark.demo
CPU = {"device": "cpu"}


def warnings(traces, **options):
    findings = tracing.doctor(traces, **options | CPU)
    return findings[findings.severity != "note"]


def planted(tmp_path, change=None):
    """The fault is in the checkpoint itself, so no recorded setting gives it away."""
    drafter = load_drafter(asset("drafters", "dflash2"), **CPU)
    if change:
        change(drafter)
    save_drafter(drafter, tmp_path)
    return tracing.replay(example("arithmetic"), drafter=tmp_path, **CPU)


@pytest.mark.slow
def test_the_bundled_drafters_are_small_and_made_the_gallery():
    assert sum(path.stat().st_size for path in asset("drafters").rglob("*.safetensors")) <= 55e6
    for name, drafter in (
        ("arithmetic", "demo"),
        ("dflash", "demo-dflash"),
        ("dspark", "demo-dspark"),
    ):
        with MODELS.engine(resolve({"drafter": drafter} | CPU)) as engine:
            assert engine.describe(resolve({}).settings).drafter == example(name).run.drafter


def test_the_demo_gives_generates_text_and_the_gallerys_steps():
    recorded = example("arithmetic")
    trace = tracing.record(recorded.prompt.text, max_new_tokens=32, **CPU)
    with MODELS.engine(resolve(CPU)) as engine:
        assert trace.output.token_ids == tiny.reference(
            engine.target.model, trace.prompt.token_ids, 32
        )
    assert [s.accepted for s in trace.steps[:4]] == [s.accepted for s in recorded.steps[:4]]
    assert tracing.summarize(trace).acceptance_length > 2


@pytest.mark.slow
def test_a_logged_completion_replays_as_the_run_went():
    source = example("arithmetic")
    logged = tracing.replay(prompt=source.prompt.text, completion=source.output.text, **CPU)
    assert [(s.position, s.path) for s in logged.steps[:-4]] == [
        (s.position, s.path) for s in source.steps[: len(logged.steps) - 4]
    ]


@pytest.mark.slow
def test_an_overflow_in_fp16(tmp_path):
    healthy = planted(tmp_path, lambda drafter: drafter.fc.weight.mul_(2**17))  # the norm undoes it
    assert warnings(healthy).empty
    assert "non-finite" in set(
        warnings(tracing.replay(healthy, drafter_dtype="float16", **CPU)).code
    )


@pytest.mark.slow
def test_a_selector_that_harms(tmp_path):
    trace = planted(
        tmp_path, lambda drafter: drafter.candidate_selector.successor_codebook.mul_(-3)
    )
    assert "selector-harms" in set(warnings(trace).code)


@pytest.mark.slow
def test_a_crudely_quantised_drafter_and_other_weights_under_one_name(tmp_path):
    def crush(drafter):
        for weight in (p for p in drafter.parameters() if p.dim() == 2):
            step = weight.abs().max()
            weight.copy_(torch.round(weight / step) * step)

    healthy = planted(tmp_path)
    tracing.free_models()
    crushed = planted(tmp_path, crush)
    assert {"weak-candidates", "weights-differ"} <= set(warnings([crushed, healthy]).code) | set(
        warnings(crushed).code
    )


@pytest.mark.slow
def test_dflash2_run_as_dflash_and_a_changed_window():
    source = example("arithmetic")
    assert "selector-unused" in set(warnings(tracing.replay(source, selector=False, **CPU)).code)
    window = {"sliding_window": 8, "layer_types": ["sliding_attention"] * 3}
    assert "window" in set(warnings(tracing.replay(source, overrides=window, **CPU)).code)


@pytest.mark.slow
def test_greedy_drafts_at_temperature_1():
    options = {"temperature": 1, "top_k": 20, "draft_sampling": "greedy", "max_new_tokens": 48}
    trace = tracing.record(example("prose").prompt.text, **options, **CPU)
    assert "greedy-drafts" in set(warnings(trace).code)


@pytest.mark.slow
def test_a_language_the_drafter_never_saw():
    completion = "春は桜が咲き、夏は海で泳ぎ、秋は紅葉を眺め、冬は雪が降ります。"
    foreign = tracing.replay(prompt="日本の四季は?", completion=completion, **CPU)
    assert "language" in set(warnings([example("arithmetic"), foreign]).code)


@pytest.mark.slow
def test_what_if_estimates_are_near_real_runs():
    source = example("arithmetic")
    frames = tracing.whatif(source)
    estimates = {
        "selector": frames["variants"].set_index("variant")["acceptance length"]["selector off"],
        "block_size": frames["blocks"].set_index("drafts")["acceptance length"][3],
    }
    for name, value in (("selector", False), ("block_size", 4)):
        real = tracing.record(source.prompt.text, max_new_tokens=128, **{name: value} | CPU)
        assert estimates[name] == pytest.approx(tracing.summarize(real).acceptance_length, rel=0.2)

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import tracing
from tests.lattices import assert_close
from tests.vllm.conftest import (
    ARGUMENTS,
    LEARNED,
    MIN_P,
    UNSEEN,
    assert_p_has_min_p,
    engine_words,
)
from tracing.engines.model_cache import MODELS
from tracing.engines.recording import record_prompt
from tracing.engines.vllm import protocol
from tracing.engines.vllm.arguments import vllm_version
from tracing.format.files import parse
from tracing.format.trace import dumps
from tracing.request.options import resolve
from tracing.request.request import Request

SAMPLED = {"temperature": 0.9, "top_k": 6, "top_p": 0.9, "seed": 3}
PENALTIES = {"presence_penalty": 0.5, "frequency_penalty": -1.5, "repetition_penalty": 1.2}


def counters(options):
    with MODELS.engine(resolve(options)) as engine:
        metrics = engine.llm.get_metrics()
    return Counter(
        {m.name.removeprefix("vllm:spec_decode_"): m.value for m in metrics if hasattr(m, "value")}
    )


def preempted(engine, worker, patch, options):
    """The bytes that the tap holds after each verify, and a run that vLLM preempts on the way."""
    held, real = [], worker._reduced

    def reduced(*arguments):
        kept = real(*arguments)
        held.append(sum(x.untyped_storage().nbytes() for x in kept.values()))
        return kept

    def watch(trace):
        if len(trace.steps) == 2:
            assert engine.llm.reset_prefix_cache(reset_running_requests=True)

    patch.setattr(worker, "_reduced", reduced)
    patch.setattr(protocol, "DRAIN_SECONDS", 0)
    prompt = engine.chat.render(Request.of(UNSEEN).messages)
    return held, record_prompt(engine, prompt, options.settings, watch)


@pytest.fixture(scope="module")
def runs(on_vllm):
    """Everything that needs the DFlash2 engine, since starting it is slow."""
    before = counters(on_vllm)
    recorded = SimpleNamespace(
        greedy={text: tracing.record(text, **on_vllm) for text in [*LEARNED, UNSEEN]}
    )
    recorded.sampled = tracing.record("one", **on_vllm | SAMPLED)
    recorded.counted = counters(on_vllm) - before
    recorded.penalized = [
        tracing.record("one", **on_vllm | PENALTIES | more) for more in ({}, {"temperature": 0.9})
    ]
    recorded.stop = next(
        x for x in recorded.greedy["one"].output.text[1:] if x.isascii() and x != "\0"
    )
    recorded.stopped = tracing.record("one", **on_vllm, stop=[recorded.stop])
    from tracing.engines.vllm import worker

    with MODELS.engine(resolve(on_vllm)) as engine, pytest.MonkeyPatch.context() as patch:
        recorded.held, recorded.preempted = preempted(engine, worker, patch, resolve(on_vllm))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker, "_selected", lambda *tensors: None)  # a graph without the tap
        recorded.stale = tracing.record("three", **on_vllm)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(tracing.RunFailed) as raised:
        patch.setattr(worker, "TOP_TOKENS", "broken")
        tracing.record("three", **on_vllm)
    recorded.broken = raised.value.trace
    recorded.left = dict(worker.STATE.watched)
    worker.STATE.fault = None
    return recorded


@pytest.mark.parametrize("text", [*LEARNED, UNSEEN])
def test_greedy_traces_equal_the_pytorch_engines(text, runs, on_torch):
    theirs = runs.greedy[text]
    # Ours shortens the block near the length limit and vLLM does not, so give ours room.
    ours = tracing.record(text, **on_torch | {"max_new_tokens": 16})
    assert parse(dumps(theirs)) == theirs
    assert theirs.output.token_ids == ours.output.token_ids[:10]
    assert (theirs.run.drafter.hash, theirs.run.missing, theirs.run.dropped) == (
        ours.run.drafter.hash,
        ["timings"],
        0,
    )
    for a, b in zip(theirs.steps, ours.steps, strict=False):
        assert (a.path, a.accepted) == (b.path, b.accepted)
        assert_close(a, b, "unary", "scores", "walk_scores", "q", "p", "logprobs")
        assert [top.ids for top in a.target_top] == [top.ids for top in b.target_top]
        assert a.final is None or a.final.logprob == pytest.approx(b.final.logprob, abs=5e-3)


def test_the_cases_that_matter_occurred(runs):
    accepted = {step.accepted for trace in runs.greedy.values() for step in trace.steps}
    assert {0, 3} <= accepted
    assert len(runs.greedy[LEARNED[-1]].prompt.token_ids) > 2 * ARGUMENTS["max_num_batched_tokens"]
    stopped = runs.greedy["four"]
    assert stopped.output.finish_reason == "stop"
    assert len(stopped.steps[-1].emitted) < stopped.steps[-1].accepted


def test_counts_equal_vllms_own(runs):
    steps = [step for trace in [*runs.greedy.values(), runs.sampled] for step in trace.steps]
    ours = (len(steps), sum(step.verified for step in steps), sum(step.accepted for step in steps))
    assert ours == tuple(
        runs.counted[f"num_{name}"] for name in ("drafts", "draft_tokens", "accepted_tokens")
    )


def test_sampled_p_and_q_are_the_true_ones(runs, on_torch):
    import torch

    from dflash2 import Settings, load_target
    from dflash2.sampling import distribution

    trace, model = runs.sampled, load_target(on_torch["target"], device="cpu").model
    replayed = tracing.replay(trace)
    for step, again in zip(trace.steps, replayed.steps, strict=True):
        ids = torch.tensor([trace.text_ids[: step.position + 1] + step.path])
        p = distribution(model(ids).logits[0, step.position : -1], Settings(**SAMPLED))
        np.testing.assert_allclose(step.p, p.gather(1, torch.tensor(step.candidates)), atol=2e-3)
        np.testing.assert_allclose(
            step.q, (torch.tensor(step.walk_scores) / 0.9).softmax(-1), atol=2e-3
        )
        assert_close(step, again, "scores")
    assert any(0 < pick.p < 1 for step in trace.steps for pick in step.picks)


def test_penalties_and_stop_strings_equal_the_pytorch_engines(runs, on_torch):
    greedy = runs.penalized[0]
    ours = tracing.record("one", **on_torch | PENALTIES | {"max_new_tokens": 16})
    assert ours.output.token_ids[:10] == greedy.output.token_ids
    assert greedy.output != runs.greedy["one"].output
    for a, b in zip(greedy.steps, ours.steps, strict=False):
        assert (a.path, a.accepted, a.unpenalized) == (b.path, b.accepted, b.unpenalized)
        assert_close(a, b, "p", "logprobs")
    assert runs.stopped.output == tracing.record("one", **on_torch, stop=[runs.stop]).output
    assert runs.stopped.output.stop_string == runs.stop


def test_each_slots_p_has_the_penalties_of_the_drafts_before_it(runs, on_torch):
    import torch

    from dflash2 import Settings, load_target
    from dflash2.penalties import Penalties
    from dflash2.sampling import distribution

    trace, model = runs.penalized[1], load_target(on_torch["target"], device="cpu").model
    settings = Settings(temperature=0.9, **PENALTIES)
    start = len(trace.prompt.token_ids)
    for step in trace.steps:
        text, penalties = (
            trace.text_ids[: step.position + 1],
            Penalties(settings, trace.text_ids[:start]),
        )
        penalties.commit(text[start:])
        logits = model(torch.tensor([text + step.path])).logits[0, step.position :]
        p = distribution(penalties.apply(logits, torch.tensor(step.path)), settings)
        np.testing.assert_allclose(step.p, p.gather(1, torch.tensor(step.candidates)), atol=2e-3)


def test_min_p_keeps_the_tokens_that_vllms_own_kernel_keeps(runs):
    import torch
    from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch
    from vllm.v1.worker.gpu.sample.min_p import apply_min_p

    from dflash2 import Settings
    from dflash2.sampling import distribution

    logits = 2 * torch.randn(3, 272, generator=torch.Generator().manual_seed(0))
    theirs = logits / 0.8
    apply_min_p(theirs, torch.arange(3), torch.full((3,), 0.05))
    theirs = apply_top_k_top_p_pytorch(theirs, torch.full((3,), 12), torch.full((3,), 0.8))
    ours = distribution(logits, Settings(temperature=0.8, min_p=0.05, top_k=12, top_p=0.8))
    torch.testing.assert_close(ours, theirs.softmax(-1))


def test_min_p_is_applied_where_vllm_takes_it_and_refused_elsewhere(runs, on_vllm):
    from vllm import SamplingParams

    if vllm_version() >= (0, 35):
        assert_p_has_min_p(tracing.record("one", **on_vllm | MIN_P), on_vllm["target"])
        return
    with pytest.raises(tracing.UserError, match=r"Before version 0\.35.*Drop `min_p`"):
        tracing.record("one", **on_vllm | MIN_P)
    with MODELS.engine(resolve(on_vllm)) as engine, pytest.raises(Exception, match="min_p"):
        engine.llm.generate({"prompt_token_ids": [1]}, SamplingParams(**MIN_P))


def test_a_preemption_adds_no_drafts_and_loses_no_step(runs):
    trace, whole = runs.preempted, runs.greedy[UNSEEN]
    assert (trace.status, trace.output, trace.run.dropped) == ("complete", whole.output, 0)
    assert [step.verified for step in trace.steps].count(0) == 1
    assert all(step.candidates for step in trace.steps if step.verified)


def test_placeholders_are_read_where_vllm_marks_them(runs):
    """From 0.35 the model is fed real ids for them, and only the sampler's copy says -1."""
    import torch

    from tracing.engines.vllm import worker

    logits = torch.randn(4, 272)
    judged = torch.tensor([9, -1, -1, -1])
    first = torch.tensor([0])
    token = torch.tensor([5])
    kept = worker._reduced(worker.Watched(True), logits, logits, judged, first, token)
    assert kept["fed"].tolist() == [9, -1, -1, -1]


def test_the_tap_holds_nothing_as_wide_as_the_vocabulary(runs):
    assert 0 < max(runs.held) < 4 * 272 * 4  # one float for each token of each row


def test_a_stale_buffer_is_never_drawn(runs):
    assert runs.stale.output == runs.greedy["three"].output
    assert runs.stale.run.dropped == len(runs.stale.steps)
    assert not any(step.candidates for step in runs.stale.steps)


def test_a_fault_in_a_tap_stops_the_tracing_and_not_the_answer(runs, on_torch):
    from transformers import AutoTokenizer

    rest = AutoTokenizer.from_pretrained(on_torch["target"]).decode(
        runs.greedy["three"].output.token_ids[1:], skip_special_tokens=True
    )
    assert "_verified: TypeError" in runs.broken.run.error
    assert (runs.broken.output.untraced, runs.left) == (rest, {})


def test_the_cross_check_finds_a_difference_and_only_then(runs, cli, tmp_path):
    trace = runs.greedy[UNSEEN].model_copy(deep=True)
    assert "engines-agree" in cli(
        "replay", trace.save(tmp_path / "a.json"), "--out", tmp_path / "b.json"
    )
    step = trace.steps[1]
    step.path[2] = next(token for token in reversed(step.candidates[2]) if token != step.path[2])
    report = cli("replay", trace.save(tmp_path / "a.json"), "--out", tmp_path / "b.json")
    assert "[engine-differs]" in report
    assert "vllm and transformers draft different tokens in step 1, slot 2" in report


def test_every_analysis_takes_its_traces(runs):
    traces = [*runs.greedy.values(), runs.sampled, runs.stale, runs.broken]
    assert r'["missing","[\"timings\"]"]' in tracing.to_html(traces)
    assert "selector off" in set(tracing.whatif(traces[:3])["variants"].variant)


def test_an_unknown_signature_is_refused_by_name(runs):
    from tracing.engines.vllm import worker

    refusal = worker._wrap("model_runner", "GPUModelRunner.sample", ("self", "other"), print)
    assert refusal == "GPUModelRunner.sample has an unknown signature"


@pytest.mark.parametrize("method", ["dflash", "dspark"])
def test_other_methods_give_path_and_accept_point(method, models, on_vllm, on_torch):
    drafter = {"drafter": models / method}
    theirs = tracing.record("one", **on_vllm | drafter)
    ours = tracing.record("one", **on_torch | drafter | {"max_new_tokens": 16})
    assert parse(dumps(theirs)).run.method == method
    assert "candidates" in theirs.run.missing
    for a, b in zip(theirs.steps, ours.steps, strict=False):
        assert (a.path, a.accepted, a.candidates) == (b.path, b.accepted, None)
        assert a.picks[0].logprob == pytest.approx(b.picks[0].logprob, abs=5e-3)


def test_bench_at_several_concurrencies(runs, models, on_vllm, cli, tmp_path):
    (tmp_path / "prompts.txt").write_text("one\nthree\nfive")
    words = engine_words(ARGUMENTS)
    words += ["--target", models / "target", "--drafter", models / "dflash2", "--dtype", "float32"]
    words += ["--engine", "vllm", "--max-new-tokens", 10, "--prompts", tmp_path / "prompts.txt"]
    arms = cli("bench", *words, "--concurrency", "1,3", "--out", tmp_path / "out", "--json")["arms"]
    traced = tracing.summarize(
        [runs.greedy[text] for text in ("one", "three", "five")]
    ).acceptance_length
    assert [(arm["concurrency"], arm["acceptance_length"]) for arm in arms] == [
        (1, traced),
        (3, traced),
        (1, 1),
        (3, 1),
    ]
    plain = tracing.record("one", **on_vllm | {"drafter": "none"})
    assert parse(dumps(plain)).output == runs.greedy["one"].output
    with (
        MODELS.engine(resolve(on_vllm | {"drafter": "none"})) as engine,
        pytest.raises(tracing.UserError, match="started for 4 requests"),
    ):
        engine.answer([], [], concurrency=5)

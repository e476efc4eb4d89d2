import gc
import weakref

import pytest
import torch

import tracing
from dflash2 import Settings, UserError, generate, load_drafter, load_target, rollback
from tests import builders, tiny
from tracing.engines.chat import Chat
from tracing.engines.listener import Listener
from tracing.engines.model_cache import MODELS
from tracing.features.record.answer import record
from tracing.format.files import parse
from tracing.format.trace import Run, dumps
from tracing.request.options import resolve
from tracing.request.request import Request

HELLO = Request.of("Hello").messages


@pytest.mark.parametrize("temperature", [0, 1.2])
@pytest.mark.parametrize("method", ["dflash2", "dflash", "dspark"])
def test_a_trace_is_the_untraced_run_with_true_figures(method, temperature, pair, folders):
    sampling = {"temperature": temperature, "seed": 5}
    trace = tracing.record("Hello", **pair | sampling | {"drafter": folders / method})
    assert parse(dumps(trace)) == trace
    target = load_target(pair["target"], device="cpu")
    drafter = load_drafter(folders / method, device="cpu")
    commits = list(
        generate(target, drafter, trace.prompt.token_ids, Settings(max_new_tokens=12, **sampling))
    )
    assert [(s.path, s.emitted) for s in trace.steps] == [(c.path, c.emitted) for c in commits[1:]]
    for step in trace.steps:
        logits = target.model(
            torch.tensor([trace.text_ids[: step.position + 1] + step.path])
        ).logits[0, step.position :]
        logprobs = logits.log_softmax(-1)
        p = (logits / (temperature or 1e-5)).softmax(-1)
        for slot, (ids, pick) in enumerate(zip(step.candidates, step.picks, strict=True)):
            both = [*ids, step.path[slot]]
            assert [*step.logprobs[slot], pick.logprob] == pytest.approx(
                logprobs[slot, both].tolist(), abs=1e-3
            )
            assert [*step.p[slot], pick.p] == pytest.approx(p[slot, both].tolist(), abs=1e-3)
            assert step.unary[slot] == sorted(step.unary[slot], reverse=True) and pick.q > 0
            before = [step.anchor] if slot == 0 else step.candidates[slot - 1]
            if step.scores and (previous := [step.anchor, *step.path][slot]) in before:
                assert step.walk_scores[slot] == pytest.approx(
                    step.scores[slot][before.index(previous)], abs=2e-3
                )
        assert [top.ids for top in step.target_top] == logits.topk(5).indices.tolist()
        finals = [float(logprobs[step.accepted, token]) for token in step.emitted[step.accepted :]]
        assert ([step.final.logprob] if step.final else []) == pytest.approx(finals, abs=1e-3)
    if temperature and method != "dflash2":
        assert any(
            t not in row for s in trace.steps for t, row in zip(s.path, s.candidates, strict=True)
        )


@pytest.mark.parametrize("kind", ["wrapped-hybrid", "muse"])
def test_a_multimodal_checkpoint_runs_from_its_folder(kind, pair, tmp_path):
    model = tiny.target(kind)
    model.save_pretrained(tmp_path, max_shard_size="100KB")
    tiny.tokenizer().save_pretrained(tmp_path)
    trace = tracing.record("Hello", **pair | {"target": tmp_path}, reasoning="xhigh")
    assert trace.output.token_ids == tiny.reference(model, trace.prompt.token_ids, 12)
    assert tracing.compare(trace, tracing.replay(trace)).divergences == []


def test_the_fit_is_checked_before_any_weights_are_read(pair, tmp_path):
    tiny.target().config.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    with pytest.raises(UserError, match="does not fit"):
        tracing.record("Hello", target=tmp_path, drafter="demo")
    config = tiny.target().config
    config.intermediate_size = 2**34
    config.save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"26388\.3 GB are weights"):
        tracing.record("Hello", **pair | {"target": tmp_path})


def test_with_no_selector_each_slot_takes_its_first_candidate(pair):
    trace = tracing.record("Hello", **pair, selector=False, block_size=4)
    assert (trace.run.selector, trace.run.slots, trace.steps[0].scores) == (False, 3, None)
    assert all(step.path == [row[0] for row in step.candidates] for step in trace.steps)


@pytest.mark.parametrize("temperature", [0, 1])
def test_non_finite_scores_never_stop_a_run(temperature, pair):
    options = pair | {"temperature": temperature, "overrides": {"input_embedding_scale": 1e9}}
    trace = tracing.record("Hello", **options, drafter_dtype="float16")
    assert trace.status == "complete" and b'"NaN"' in dumps(trace)
    assert tracing.doctor(trace).code[0] == "non-finite"


def test_a_stop_keeps_the_steps_so_far(pair):
    trace = record(
        Request(HELLO), resolve(pair), Listener(watch=lambda trace: len(trace.steps) == 3)
    )
    assert (parse(dumps(trace)).status, len(trace.steps)) == ("cancelled", 3)


@pytest.mark.parametrize("length", [0, 16])
def test_out_of_memory_gives_advice_and_the_models_still_work(length, pair, monkeypatch):
    read = rollback.TargetState._read

    def failing(self, ids, keep):
        if self.length >= length:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return read(self, ids, keep)

    with (
        monkeypatch.context() as patch,
        pytest.raises((UserError, tracing.RunFailed), match="Shorten") as raised,
    ):
        patch.setattr(rollback.TargetState, "_read", failing)
        tracing.record("Hello", **pair)
    whole = tracing.record("Hello", **pair)
    if length:
        kept = parse(dumps(raised.value.trace))
        assert (kept.status, [s.path for s in kept.steps]) == (
            "failed",
            [s.path for s in whole.steps[:3]],
        )


def test_models_stay_loaded_and_are_freed_on_a_switch(pair, folders):
    def loaded(**changes):
        with MODELS.engine(resolve(pair | changes)) as engine:
            return weakref.ref(engine.target.model), weakref.ref(engine.drafter)

    target, drafter = loaded()
    assert loaded() == (target, drafter)
    assert loaded(drafter=folders / "dflash")[0] == target
    gc.collect()
    assert drafter() is None
    with pytest.raises(UserError, match="does not fit"):
        loaded(drafter="demo")
    loaded(dtype="bfloat16")
    assert target() is None


def test_a_replay_with_nothing_changed_is_the_run(pair):
    source = tracing.record("Hello", **pair)
    again = parse(dumps(tracing.replay(source)))
    assert (again.kind, again.source, again.output) == (
        "replay",
        source.fingerprint(),
        source.output,
    )
    assert [(s.position, s.path) for s in again.steps] == [
        (s.position, s.path) for s in source.steps
    ]
    result = tracing.compare(source, again)
    assert (result.paired, result.difference, result.divergences) == (True, 0, [])
    assert result.largest_logit_gap <= 0.002


def test_the_lossless_check_has_three_verdicts(pair, tmp_path):
    trace = tracing.record("Hello", **pair)
    assert tracing.check(trace).verdict == "identical"
    token, model = trace.output.token_ids[3], tiny.target()
    tiny.tokenizer().save_pretrained(tmp_path)
    for scale, verdict in ((1.00002, "near-tie"), (1.5, "mismatch")):
        model.lm_head.weight[270] = (
            model.lm_head.weight[token] * scale
        )  # a twin that just wins, or clearly
        model.save_pretrained(tmp_path)
        tracing.free_models()
        result = tracing.check(trace, target=tmp_path)
        assert (result.verdict, result.index <= 3, result.margin > 0) == (verdict, True, True)


def test_a_trace_never_brings_its_own_engine_arguments(pair):
    trace = tracing.record("Hello", **pair)
    trace.run.engine_args = {"attn_implementation": "someone/kernel"}
    assert tracing.replay(trace).run.engine_args == {}


@pytest.mark.parametrize(
    ("asking", "rendered"),
    [
        ({}, "<s>user:Hello</s><s>"),
        ({"system": "Be brief"}, "<s>system:Be brief</s><s>user:Hello</s><s>"),
        ({"reasoning": "on"}, "<s>user:Hello</s><s><think>"),
        ({"reasoning": "off"}, "<s>user:Hello</s><s>"),
        ({"reasoning": "xhigh"}, "[xhigh]<s>user:Hello</s><s><think>"),
        ({"raw": True}, "Hello"),
    ],
)
def test_chat_rendering(asking, rendered):
    chat = Chat(tiny.tokenizer())
    prompt = chat.render(HELLO, **asking)
    assert (
        prompt.rendered
        == rendered
        == b"".join(bytes.fromhex(chat.token(i).bytes) for i in prompt.token_ids).decode()
    )


def test_effort_goes_under_the_templates_own_variable():
    chat = Chat(tiny.tokenizer("{{ reasoning_strength }}"))
    assert chat.render(HELLO, reasoning="low").template_args == {"reasoning_strength": "low"}
    with pytest.raises(UserError, match="cannot set reasoning to “off”"):
        chat.render(HELLO, reasoning="off")
    with pytest.raises(UserError, match="Unexpected reasoning effort high"):
        Chat(tiny.tokenizer()).render(HELLO, reasoning="high")


def test_presets_pair_models_and_set_the_published_settings():
    options = resolve(
        {"drafter": "RadixArk/Qwen3.8-27B-DSpark", "published_settings": True, "top_k": 5}
    )
    assert (options.models.target, options.models.drafter_revision[:7]) == (
        "Qwen/Qwen3.8-27B",
        "b9a5dbd",
    )
    assert (options.settings, options.reasoning) == (
        Settings(temperature=1, top_p=0.95, top_k=5, max_new_tokens=4096),
        "xhigh",
    )
    assert resolve({"target": "Qwen/Qwen3.8-27B"}).models.drafter == "z-lab/Qwen3.8-27B-DFlash2"


@pytest.mark.slow
def test_the_probe_cross_checks_another_engine_on_the_same_weights(pair):
    def codes():
        checks = {"engines-agree", "engine-differs", "weights-differ"}
        return checks & set(tracing.doctor(trace, probe=True).code)

    trace = tracing.record("Hello", **pair)
    assert codes() == set()
    trace.run.engine = "vllm"
    assert codes() == {"engines-agree"}
    trace.steps[0].unary[0][0] += 1
    assert codes() == {"engine-differs"}
    trace.run.drafter.hash = "0" * 64
    assert codes() == {"weights-differ"}


def test_the_top_layer_is_the_targets_when_the_config_does_not_say():
    from tracing.features.doctor.probing.suspects import suspects

    config = tiny.drafter(num_target_layers=None).config
    tried = suspects(Run(**builders.RUN), config, tiny.target().config, tiny.tokenizer())
    assert {"target_layer_ids": [1, 3]} in [change.overrides for change in tried]


def test_a_scale_is_tried_switched_off_only_where_it_is_on():
    from tracing.features.doctor.probing.suspects import suspects

    def scales(**changes):
        config = tiny.drafter(**changes).config
        tried = suspects(Run(**builders.RUN), config, tiny.target().config, tiny.tokenizer())
        return [change.overrides for change in tried if "scal" in change.code + change.setting]

    assert scales() == []
    assert scales(input_embedding_scale=3, output_multiplier=2, final_logit_softcapping=9) == [
        {"input_embedding_scale": 1},
        {"output_multiplier": 1},
        {"final_logit_softcapping": None},
    ]

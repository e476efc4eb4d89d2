"""Lattices for logged answers, and the verdict on the engine that wrote them."""

import numpy as np
import pytest

import tracing
from dflash2 import chunks
from tests import builders, tiny
from tests.conftest import INPUTS, json_lines, words_for
from tracing.format.trace import Counters, Logged

pytestmark = pytest.mark.filterwarnings("ignore::tracing.RequestWarning")


def logged(trace, **request):
    """As vLLM would log it, with the ids: a tiny model's bytes are not text."""
    choice = {"message": {"content": ""}, "token_ids": trace.output.token_ids}
    choice["finish_reason"] = trace.output.finish_reason
    body = {"messages": [{"role": "user", "content": trace.prompt.text}]} | request
    return {"request": body, "response": {"choices": [choice]}}


@pytest.mark.parametrize("drafter", ["dflash2", "ngram"])
@pytest.mark.parametrize(
    "sampling",
    [{"temperature": 0}, {"temperature": 0.6, "top_k": 4, "repetition_penalty": 0.7}],
)
def test_a_logs_replay_has_the_steps_figures_and_causes_of_its_run(
    drafter, sampling, pair, tmp_path, monkeypatch
):
    """A greedy draft is accepted exactly when the text has it, so this holds when sampled too."""
    monkeypatch.setattr(chunks, "CHUNK_TOKENS", 7)
    monkeypatch.setattr(chunks, "LOGIT_ROWS", 5)
    models = {k: pair[k] for k in ("target", "device")}
    models["drafter"] = pair["drafter"] if drafter == "dflash2" else drafter
    run = tracing.record("abcabc", **models, **sampling, draft_sampling="greedy", max_new_tokens=80)
    row = logged(run, **sampling)
    (path,) = tracing.replay_many(
        json_lines(tmp_path / "log.jsonl", [row]), tmp_path / "o", **models
    )
    replay = tracing.load(path)
    assert [(s.path, s.accepted) for s in replay.steps] == [(s.path, s.accepted) for s in run.steps]
    assert tracing.summarize(replay).causes == tracing.summarize(run).causes
    for ours, real in list(zip(replay.steps, run.steps, strict=True))[:-1]:
        reached = slice(real.accepted + 1)
        for name in ("p", "logprobs", "unpenalized"):
            a, b = ((getattr(step, name) or [])[reached] for step in (ours, real))
            np.testing.assert_allclose(a, b, atol=2e-3)
        assert ours.final.logprob == pytest.approx(real.final.logprob, abs=2e-3)
    assert "text-differs" not in set(tracing.doctor(replay).code)


@pytest.mark.parametrize(
    ("ids", "words"), [([1, 2], "do not spell"), ([39, 72, 9999], "past the target's vocabulary")]
)
def test_another_models_token_ids_are_refused(ids, words, agent, tmp_path):
    choice = {"message": {"content": "Hi"}, "token_ids": ids}
    row = {"messages": [{"role": "user", "content": "a"}], "response": {"choices": [choice]}}
    with pytest.raises(tracing.UserError, match=words):
        tracing.replay_many(json_lines(tmp_path / "log.jsonl", [row]), tmp_path / "o", **agent)


def test_it_resumes_and_refuses_another_log(agent, cli, tmp_path):
    out, words = tmp_path / "o", ["replay", *words_for(agent), "--prompts"]
    printed = cli(*words, INPUTS / "sharegpt.json", "--out", out)
    assert "Saved 3 traces" in printed and "text-differs" in printed and "cannot-tell" in printed
    paths = sorted(out.glob("*.json"))
    assert [tracing.load(path).output.text for path in paths] == ["A plum.", "A wren.", "A kite."]
    kept, cut = paths[0].stat().st_mtime_ns, paths[1].read_bytes()
    paths[1].write_bytes(cut[:99])
    cli(*words, INPUTS / "sharegpt.json", "--out", out)
    assert (paths[0].stat().st_mtime_ns, paths[1].read_bytes()) == (kept, cut)
    other = tmp_path / "other.json"
    other.write_text((INPUTS / "sharegpt.json").read_text().replace("plum", "pear"))
    assert "the replay of another answer" in cli(*words, other, "--out", out, status=2)
    assert "a new folder" in cli("trace", *words[1:], other, "--out", out, status=2)
    assert "would change nothing" in cli(
        "replay", out, "--top-k", 2, "--out", tmp_path / "x", status=2
    )


def test_an_answers_reasoning_calls_and_end_token_are_put_back(agent, pair, cli, tmp_path):
    call = {"id": "c", "function": {"name": "tide_at", "arguments": '{"port": "Oban"}'}}
    messages = [{"content": "Hi"}, {"reasoning": "Ask.", "content": None, "tool_calls": [call]}]
    rows = [
        {"messages": [{"role": "user", "content": "Tide?"}], "response": {"choices": [choice]}}
        for choice in ({"message": message, "finish_reason": "stop"} for message in messages)
    ]
    log = json_lines(tmp_path / "log.jsonl", rows)
    plain, called = map(tracing.load, tracing.replay_many(log, tmp_path / "o", **agent))
    assert plain.output.token_ids[2:] == [tiny.END] == called.output.token_ids[-1:]
    assert (
        called.output.text
        == '<think>Ask.</think>[{"arguments": {"port": "Oban"}, "name": "tide_at"}]'
    )
    assert "no temperature" in plain.prompt.notices[0]
    words = ["--target", pair["target"], "--drafter", "ngram", "--prompts", log]
    error = cli("replay", *words, "--out", tmp_path / "p", status=2)
    assert (
        "Prompt 2: Left out. The chat template" in error
        and len(list(tmp_path.glob("p/*.json"))) == 1
    )


def replays(served, steps=20, slots=7, **changes):
    """Each takes 20 steps of 4 tokens, where the server took so many."""
    traces = []
    for number, count in enumerate(served):
        step = builders.step([1] * 3 + [5] * 4, 3, 2)
        trace = builders.trace([step] * steps, prompt=(number,))
        counts = {"steps": count, "drafted": slots * count, "accepted": max(0, 4 * steps - count)}
        record = Logged(counters=Counters(engine="SGLang", **counts), **changes)
        traces.append(trace.model_copy(update={"kind": "replay", "source": "s", "logged": record}))
    return traces


def with_run(traces, **changes):
    for trace in traces:
        trace.run = trace.run.model_copy(update=changes)
    return traces


@pytest.mark.parametrize(
    ("traces", "code", "words"),
    [
        (replays([20] * 5), "engines-agree", "took 100 steps and the replay here took 100"),
        (replays([20, 21, 20, 19, 20, 20, 20, 20]), "engines-agree", "95% interval"),
        (replays([22, 23, 21, 22, 24]), "engine-differs", "-10.7%"),
        (replays([20, 20, 26, 26]), "engine-differs", "Rounding explains 6 extra steps at most"),
        (replays([80]), "engine-differs", "1.00 tokens a step against 4.00"),
        (replays([22]), "cannot-tell", "too little evidence"),
        (replays([22]) * 9, "cannot-tell", "same answer,"),
        (replays([18, 23, 20, 21]), "cannot-tell", "too little evidence"),
        (replays([14, 27, 20, 25]), "cannot-tell", "has another drafter"),
        (replays([17, 23] * 20), "cannot-tell", "has another drafter"),
        (replays([19] * 8), "cannot-tell", "too little evidence"),
        (replays([199] * 8, steps=200), "engines-agree", "not the cause"),
        (replays([193, 194, 192, 195], steps=200), "cannot-tell", "does better than the replay"),
        (replays([20], steps=45), "cannot-tell", "does better than the replay"),
        (with_run(replays([20] * 5), selector=False), "cannot-tell", "selector off"),
        (with_run(replays([40] * 5), ablation="convolution"), "cannot-tell", "the ablation"),
        (
            with_run(replays([20] * 5), checkpoint_settings={"target_layer_ids": [1]}),
            "cannot-tell",
            "with target_layer_ids changed",
        ),
        (
            with_run(replays([20] * 5), checkpoint_settings={"block_size": 16}),
            "engines-agree",
            "not the cause",
        ),
        (replays([15, 16, 15, 14]), "cannot-tell", "does better than the replay"),
        (replays([26] * 5, slots=3), "cannot-tell", "`block_size=4`"),
        (
            replays([26] * 5, prompt_tokens=9),
            "cannot-tell",
            "5 with a prompt whose length",
        ),
        (replays([26] * 5, output_tokens=120), "cannot-tell", "an answer whose length"),
    ],
)
def test_the_verdict_claims_only_what_was_compared(traces, code, words):
    findings = tracing.doctor(traces).query(
        "code in ('engine-differs', 'engines-agree', 'cannot-tell')"
    )
    assert findings.code.tolist() == [code] and words in " ".join(findings.iloc[0])


@pytest.mark.slow
@pytest.mark.demo
@pytest.mark.parametrize(
    ("name", "code", "steps"), [("sound", "engines-agree", 191), ("faulty", "engine-differs", 203)]
)
def test_both_llama_cpp_servers_get_the_right_verdict(name, code, steps, engines, cli, tmp_path):
    log = engines / f"llama-{name}.jsonl"
    printed = cli("replay", "--prompts", log, "--out", tmp_path / "o", "--device", "cpu")
    assert f"[{code}]" in printed
    assert f"8 answers, llama.cpp took {steps} steps and the replay here took 190" in printed
    length = cli("show", tmp_path / "o", "--json")["acceptance_length"]
    assert f"190 steps, {length:.2f} tokens a step" in printed
    assert f"a step against {length:.2f}," in printed
    codes = {x["code"] for x in cli("doctor", tmp_path / "o", "--json")["findings"]}
    assert code in codes and not codes & {"cannot-tell", "text-differs", "request-notice"}
    stopped = tracing.load(tmp_path / "o" / "0006.json")  # its logged text lacks the end token
    assert len(stopped.output.token_ids) == stopped.logged.output_tokens


@pytest.mark.slow
@pytest.mark.demo
@pytest.mark.parametrize("options", ["--no-selector", "--drafter demo-dflash"])
def test_another_drafter_does_not_clear_the_faulty_server(options, engines, cli, tmp_path):
    log = engines / "llama-faulty.jsonl"
    words = ["--prompts", log, "--out", tmp_path / "o", "--device", "cpu", *options.split()]
    printed = cli("replay", *words)
    assert "cannot-tell" in printed and "not the cause" not in printed

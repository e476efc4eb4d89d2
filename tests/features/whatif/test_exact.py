"""Exact what-if against real runs."""

import numpy as np
import pytest
import torch

import tracing
from dflash2 import load_target
from dflash2.known_text import every_position
from tests import tiny
from tests.conftest import json_lines, slow_but, words_for
from tracing.engines.model_cache import MODELS
from tracing.features.whatif.kept import kept_for
from tracing.features.whatif.policies import parse_policy
from tracing.features.whatif.simulate import chances, spent, steps_of
from tracing.runs.tables import cache
from tracing.runs.tables.trace_set import open_set

pytestmark = pytest.mark.filterwarnings("ignore::tracing.RequestWarning")
PROMPTS = ["one", "three", "a longer prompt"]
REAL = {
    "chain": {},
    "no-selector": {"selector": False},
    "verify:2": {"verify": 2},
    "block:3": {"block_size": 3},
    "block:7": {"block_size": 7},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Drafters that saw only the start of each answer, so that steps end in every slot."""
    from tracing.cli.main import main

    root = tmp_path_factory.mktemp("trained")
    target = tiny.saved(tiny.target(), root / "target")
    tiny.saved(tiny.nearby(tiny.target()), root / "small")
    (root / "prompts.txt").write_text("\n".join(PROMPTS * 3))
    for method in ("dflash2", "dflash", "dspark"):
        words = f"""train --target {target} --prompts {root}/prompts.txt --out {root}/{method}
            --method {method} --block-size 5 --steps 30 --learning-rate 0.01 --device cpu
            --max-new-tokens 28 --set mask_token_id=271"""
        with pytest.raises(SystemExit, match="0"):
            main(words.split())
    return lambda drafter="dflash2", **more: (
        {"target": target, "drafter": root / drafter, "device": "cpu", "max_new_tokens": 40} | more
    )


def lattices_of(trace, spec="chain"):
    tracing.whatif(trace, policies=spec)
    return kept_for(open_set(trace), 0, trace.run, [parse_policy(spec)]).popitem()[1]


def simulated(trace, spec):
    lattices = lattices_of(trace, spec)
    steps = steps_of(parse_policy(spec), lattices)
    return [(lattices.start + step.row, step.proposal.tokens) for step in steps]


def real(trace):
    return [(step.position, step.path[: step.verified]) for step in trace.steps]


@pytest.mark.parametrize("drafter", slow_but("dflash2", ["dflash2", "dflash", "dspark", "small"]))
def test_every_policy_that_can_run_has_the_anchors_and_drafts_of_its_run(
    drafter, trained, monkeypatch
):
    monkeypatch.setattr(every_position, "_MOST_ANCHORS", 7)
    options = trained(drafter, repetition_penalty=1.05)
    accept_points = set()
    for prompt in PROMPTS:
        trace = tracing.record(prompt, **options)
        for spec, change in REAL.items():
            assert simulated(trace, spec) == real(tracing.record(prompt, **options | change)), spec
        accept_points |= {step.accepted for step in trace.steps}
    assert len(accept_points) > 2
    lookup = tracing.record(prompt, **options | {"drafter": "ngram", "block_size": 4})
    assert simulated(trace, "ngram:3") == real(lookup) == simulated(lookup, "chain")


def test_the_models_of_the_run_are_not_loaded_again(trained, monkeypatch):
    trace = tracing.record("one", **trained())
    monkeypatch.setattr(MODELS, "free", None)
    assert tracing.whatif(trace, policies="chain")["policies"].steps[0] == len(trace.steps)


def test_a_drafter_with_a_window_is_drafted_as_it_runs(pair):
    window = {"sliding_window": 6, "layer_types": ["sliding_attention"] * 2}
    trace = tracing.record("abc", **pair | {"max_new_tokens": 30}, overrides=window)
    assert simulated(trace, "chain") == real(trace)


def sampled_run(trained, drafter, spec, temperature, seed):
    """A real run of the policy, and the same run as if the whole chain had written its text."""
    options = trained(drafter, top_k=8, frequency_penalty=0.1, max_new_tokens=14)
    options |= REAL[spec]
    run = tracing.record(PROMPTS[seed % 3], **options, temperature=temperature, seed=seed)
    whole_chain = {
        "selector": run.run.method != "draft_model",
        "slots": 4 + (drafter == "dspark"),
        "verify": None,
    }
    return run, run.model_copy(update={"run": run.run.model_copy(update=whole_chain)})


@pytest.mark.parametrize(
    ("drafter", "spec"),
    [*(("dflash2", spec) for spec in list(REAL)[:4]), *((x, "chain") for x in ("dspark", "small"))],
)
def test_sampled_drafts_have_the_chances_of_their_runs(drafter, spec, trained):
    """Given the text, its token came from the draft with the chance min(1, q / p).

    A run records the q and the p that it drew with, so the slots that it reached can be checked.
    """
    expected, predicted = [], []
    for seed in range(6):
        run, source = sampled_run(trained, drafter, spec, temperature=1.3, seed=seed)
        (row,) = tracing.whatif(source, policies=spec)["policies"].itertuples()
        policy = parse_policy(spec)
        lattices = kept_for(open_set(source), 0, source.run, [policy]).popitem()[1]
        table = chances(policy, lattices)
        shares = spent(policy, lattices)
        assert row.drafts == "sampled"
        assert row.steps == pytest.approx(shares.share.sum())
        for step in run.steps:
            anchor = step.position - lattices.start
            assert shares.verified[anchor] == step.verified
            for slot in range(min(step.accepted + 1, step.verified)):
                chance = recorded_chance(step, slot, run.text_ids[step.position + 1 + slot])
                if chance is not None:
                    expected.append(chance)
                    predicted.append(table[anchor, slot])
    assert predicted == pytest.approx(expected, abs=1e-3)
    assert any(0.05 < chance < 0.95 for chance in expected)  # greedy drafts have only 0 or 1


def recorded_chance(step, slot, token):
    """min(1, q / p) of the token, or None where the trace does not hold its q."""
    if token == step.path[slot]:
        return min(1, step.picks[slot].q / step.picks[slot].p)
    if token in step.candidates[slot]:
        column = step.candidates[slot].index(token)
        return min(1, step.q[slot][column] / step.p[slot][column])
    if sum(step.q[slot]) == pytest.approx(1, abs=1e-5):
        return 0
    return None  # DSpark's Markov term can raise a token from outside the candidates


@pytest.mark.slow
def test_sampled_drafts_take_the_expected_steps(trained):
    """The texts are the policy's own runs, so each gives a paired difference with mean 0."""
    gaps, greedy = [], []
    for seed in range(120):
        run, source = sampled_run(trained, "dflash2", "chain", temperature=0.4, seed=seed)
        (row,) = tracing.whatif(source, policies="chain")["policies"].itertuples()
        gaps.append(row.steps - len(run.steps))
        greedy.append(len(simulated(source, "chain")) - row.steps)
    assert row.drafts == "sampled" and np.std(greedy) > 0.2
    assert abs(np.mean(gaps)) < 3 * np.std(gaps, ddof=1) / len(gaps) ** 0.5


def test_a_tree_accepts_what_a_tree_masked_verify_does(trained):
    trace = tracing.record("unseen", **trained(max_new_tokens=120))
    model, text = load_target(trained()["target"], device="cpu").model, trace.text_ids
    lattices, branched = lattices_of(trace), 0
    for step in list(steps_of(parse_policy("tree:12"), lattices))[:-1]:
        (tokens, parents, _), known = step.proposal, lattices.start + step.row + 1
        sees = torch.ones(known + 12, known + 12).tril().bool()
        for node, parent in enumerate(parents):
            sees[known + node] = sees[known + parent]
            sees[known + node, known + node] = True
        ids, mask = torch.tensor([text[:known] + tokens]), torch.where(sees, 0, -1e9)[None, None]
        best = (
            model(ids, attention_mask=mask, position_ids=sees.sum(1)[None] - 1).logits[0].argmax(-1)
        )
        nodes, children = (
            [-1],
            {pair: i for i, pair in enumerate(zip(parents, tokens, strict=True))},
        )
        while (pair := (nodes[-1], int(best[known + nodes[-1]]))) in children:
            nodes.append(children[pair])
        assert nodes[1:] == step.accepted and pair[1] == text[known + len(step.accepted)]
        branched += nodes[1:] != list(range(len(nodes) - 1))
    assert branched


def test_kept_lattices_need_no_model_and_go_with_their_run(trained, cli, tmp_path, monkeypatch):
    tracing.record_many(PROMPTS, tmp_path / "run", **trained())
    first = cli("whatif", tmp_path / "run", "--exact", "--json")
    assert first["baseline"]["steps"] == first["recorded"]["steps"] and not first["warnings"]
    with monkeypatch.context() as patch:
        patch.setattr(MODELS, "pytorch", None)
        (row,) = cli("whatif", tmp_path / "run", "--policy", "tree:9", "--json")["policies"]
    assert (row["policy"], row["verified_per_step"]) == ("tree:9", 9)
    assert row["low"] < row["change"] < row["high"]
    cache.forget(tmp_path / "run")
    assert not list(cache.folder().glob("*lattices*"))
    monkeypatch.setattr(cache, "MAX_BYTES", 0)
    assert cli("whatif", tmp_path / "run", "--exact", "--json") == first
    assert len(list(cache.folder().glob("*lattices*"))) == 1


def test_a_log_and_a_plain_trace_are_drafted_along(trained, cli, tmp_path):
    run, plain = (tracing.record("one", **trained() | x) for x in ({}, {"drafter": "none"}))
    path = plain.save(tmp_path / "plain.json")
    assert "Name one to try with --drafter" in cli("whatif", path, "--exact", status=2)
    shown = cli("whatif", path, "--exact", "--drafter", trained()["drafter"], "--json")
    assert (shown["baseline"]["steps"], shown["recorded"]["steps"]) == (len(run.steps), 39)
    choice = {
        "message": {"content": ""},
        "token_ids": run.output.token_ids,
        "finish_reason": "length",
    }
    row = {"messages": [{"role": "user", "content": "one"}], "response": {"choices": [choice]}}
    cli(
        "replay",
        *words_for(trained())[:6],
        "--prompts",
        json_lines(tmp_path / "l.jsonl", [row]),
        "--out",
        tmp_path / "o",
    )
    assert cli("whatif", tmp_path / "o", "--exact", "--json")["policies"] == shown["policies"]


def test_other_weights_and_another_engine_are_not_passed_off_as_the_runs(trained, cli, tmp_path):
    trace = tracing.record("one", **trained())
    trace.run.drafter.hash = "0" * 64
    with pytest.raises(tracing.UserError, match="have changed since the trace was made"):
        tracing.whatif(trace, exact=True)
    worse = tracing.record("one", **trained(verify=1))
    worse.run.verify = None
    with pytest.warns(tracing.SetWarning, match="engine or device drafts differently"):
        tracing.whatif(worse, policies="chain")


def test_costs_are_measured_for_the_widest_policy(trained, cli, tmp_path):
    path = tracing.record("one", **trained()).save(tmp_path / "t.json")
    shown = cli("whatif", path, "--policy", "tree:10", "--calibrate", "--json")
    assert [item.split("=")[0] for item in shown["costs"].split(",")][-3:] == [
        "11",
        "draft",
        "error",
    ]
    assert shown["policies"][0]["speed_up"] > 0 and "say little" in shown["speed_note"]


def test_verify_drafts_the_whole_block_and_stays_lossless(trained, cli, tmp_path):
    cli("trace", *words_for(trained(verify=2)), "--prompt", "one", "--out", tmp_path / "t.json")
    trace = tracing.load(tmp_path / "t.json")
    assert (len(trace.steps[0].candidates), trace.steps[0].verified) == (4, 2)
    assert max(step.accepted for step in trace.steps) == 2 == trace.run.verify
    assert tracing.check(trace).verdict == "identical"
    assert real(tracing.replay(trace))[:-1] == real(trace)[:-1]
    quick = tracing.whatif(tracing.calibrate(trace))
    length = tracing.summarize(trace).acceptance_length
    assert quick["variants"]["acceptance length"][0] == pytest.approx(length)
    assert quick["blocks"].drafts.tolist() == [1, 2] and "speed-up" in quick["blocks"]
    assert tracing.whatif(trace, exact=True)["baselines"].policy.tolist() == [
        "verify:2",
        "recorded",
    ]

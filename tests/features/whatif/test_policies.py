"""Policies, costs and recommendations, on the lattices that ship. No model is loaded."""

import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import tracing
from dflash2 import UserError
from tracing.bundled.gallery import WITH_LATTICES, example
from tracing.features.whatif import proposals
from tracing.features.whatif.kept import kept_for
from tracing.features.whatif.policies import parse_policy, usual_policies
from tracing.features.whatif.simulate import steps_of
from tracing.runs.tables.paths import log_softmax
from tracing.runs.tables.trace_set import open_set
from tracing.stats.costs import Costs


def shipped(name):
    trace = example(name)
    return kept_for(open_set(trace), 0, trace.run, usual_policies(trace.run))


@pytest.fixture(scope="module")
def lattices():
    return shipped("prose")[7]


@pytest.mark.parametrize("name", WITH_LATTICES)
def test_the_shipped_lattices_are_those_of_the_recorded_steps(name):
    trace = example(name)
    by_slots = shipped(name)
    assert all(by_slots.values())
    for step in trace.steps:
        row = step.position - len(trace.prompt.token_ids)
        np.testing.assert_allclose(by_slots[7].scores(row)[0, 0], step.scores[0][0], atol=6e-3)
        assert name == "sampling" or by_slots[7].path[row, : len(step.path)].tolist() == step.path


def test_a_class_can_play_without_torch():
    code = """import sys, tracing
assert len(tracing.whatif("example-prose", exact=True)["policies"]) > 10
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_tree_and_viterbi_are_what_trying_every_path_gives(lattices):
    three = replace(lattices, widths=np.minimum(lattices.widths, 3))
    for row in range(0, 100, 20):
        logs, totals = log_softmax(three.scores(row)), {}
        for path in (x for n in (1, 2, 3) for x in itertools.product(range(16), repeat=n)):
            tokens = tuple(int(three.candidates[row, slot, c]) for slot, c in enumerate(path))
            totals[tokens] = sum(logs[slot, (0, *path)[slot], c] for slot, c in enumerate(path))
        tree, nodes = proposals.tree(three, 20)(row), {-1: ()}
        for node, (token, parent) in enumerate(zip(tree.tokens, tree.parents, strict=True)):
            nodes[node] = (*nodes[parent], token)
        assert list(nodes.values())[1:] == sorted(totals, key=totals.get, reverse=True)[:20]
        best = max((path for path in totals if len(path) == 3), key=totals.get)
        assert tuple(proposals.viterbi(three)(row).tokens) == best


@pytest.mark.parametrize("name", ["prose", "dspark"])
def test_a_cutoff_follows_the_recorded_confidence(name):
    trace = example(name)
    counts = set()
    propose = proposals.cutoff(shipped(name)[7], 0.2)
    for step in trace.steps:
        walked = np.exp(log_softmax(np.array(step.walk_scores)).max(-1))
        count = max(1, (np.cumprod(step.confidence or walked) >= 0.2).sum())
        assert propose(step.position - len(trace.prompt.token_ids)).tokens == step.path[:count]
        counts.add(count)
    assert len(counts) > 2


def test_hybrid_looks_up_only_after_a_long_match():
    lattices = shipped("arithmetic")[7]
    text = lattices.text.tolist()
    kinds = set()
    for step in steps_of(parse_policy("hybrid:3"), lattices):
        end = lattices.start + step.row + 1
        has_match = any(text[i - 3 : i] == text[end - 3 : end] for i in range(3, end))
        kinds.add(has_match)
        assert step.proposal.looked_up == has_match
    assert kinds == {True, False}


def test_a_users_policy_sees_the_lattice_and_the_past_alone(cli, tmp_path):
    (tmp_path / "mine.py").write_text("def short(lattice, past):\n    return lattice.path[:2]\n")
    words = ["--policy", f"{tmp_path}/mine.py:short", "--policy", "verify:2", "--json"]
    users, built_in = cli("whatif", "example-code", *words)["policies"]
    assert users["steps"] == built_in["steps"] and users["verified_per_step"] <= 2
    text, past_lengths = example("code").text_ids, []

    def forks(lattice, past):
        past_lengths.append(len(past))
        arrays = (lattice.candidates, lattice.unary, lattice.scores)
        assert past == text[: len(past)] and all(array.base is None for array in arrays)
        branches = [[lattice.path[0], token] for token in lattice.candidates[-1, :2]]
        lattice.candidates[:], past[:] = 0, []
        return branches

    policies = tracing.whatif("example-code", policies=[forks, "no-selector"])["policies"]
    assert past_lengths[0] == len(example("code").prompt.token_ids) + 1
    assert (policies.steps[0], policies.verified_per_step[0]) == (len(past_lengths), 3)
    assert (
        policies.steps[1]
        == tracing.whatif("example-code", policies="no-selector")["policies"].steps[0]
    )


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("trie:4", "Choose from: chain, no-selector, verify:N"),
        ("tree", "a whole number from 1 to 256"),
        ("verify:2.5", "a whole number"),
        ("cutoff:nan", "a probability"),
        ("chain:3", "takes no number"),
        ("block:1", "block:2 has 1 draft"),
        ("gone.py:f", "no file gone.py"),
        ("mine.py", "FILE.py:FUNCTION"),
        ("mine.py:fails", "ZeroDivisionError: division by zero (line 1 of mine.py)"),
        ("mine.py:text", "must give a list of token ids"),
        ("mine.py:nothing", "not “None”"),
    ],
)
def test_a_wrong_policy_is_named(spec, words, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "fails = lambda *_: 1 / 0\ntext = lambda *_: 'ab'\nnothing = lambda *_: None"
    (tmp_path / "mine.py").write_text(code)
    assert words in cli("whatif", "example-code", "--policy", spec, status=2)


def test_costs_are_read_as_people_type_them():
    assert Costs.parse(" 8 = 14 ms; 1=12ms, Draft=.5 error=3%") == Costs({1: 12, 8: 14}, 0.5, 0.03)
    for text in ("", "8=14", "1=0,8=3", "1=12,5,8=14", "1=1,8=2,8=3", "1=1,8=-2", "1=1 8=nan"):
        with pytest.raises(UserError, match="The costs"):
            Costs.parse(text)


def test_a_speed_is_the_tokens_over_the_steps_costs(lattices):
    with pytest.warns(tracing.SetWarning, match="no speed for tree:15"):
        policies = tracing.whatif(
            "example-prose", policies=["cutoff:0.2", "ngram", "tree:15"], costs="1=10,8=17,draft=3"
        )["policies"]
    for row, drafter in zip(policies.itertuples(), (3, 0), strict=False):
        steps = steps_of(parse_policy(row.policy), lattices)
        total = sum(10 + len(step.proposal.tokens) + drafter for step in steps)
        assert row.speed_up == pytest.approx(10 * len(lattices) / total)
    assert np.isnan(policies.speed_up[2])


@pytest.mark.parametrize(
    ("name", "spec", "costs", "policy", "words"),
    [
        ("prose", "block:4", "1=10,8=80,draft=0", "plain decoding", "without a drafter"),
        ("prose", "block:6", "1=30,8=44,draft=1", "block:6", "--spec-draft-n-max 5"),
        ("prose", "block:6", "1=30,8=44,draft=1,error=10%", None, "within the error"),
        ("prose", "tree:31", "1=10,32=10,draft=1", None, "no setting of vLLM"),
        ("prose", "oracle", "1=10,8=10,draft=1", None, "Keep chain"),
        ("arithmetic", "block:6", "1=10,32=10,draft=1", None, "too little text"),
    ],
)
def test_nothing_inside_the_error_is_recommended(name, spec, costs, policy, words, cli):
    shown = cli("whatif", f"example-{name}", "--policy", spec, "--costs", costs, "--json")
    assert shown["recommendation"]["policy"] == policy and words in str(shown["recommendation"])

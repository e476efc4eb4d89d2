import csv
import itertools
import math

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import tracing
from tests.builders import lengths, step, trace
from tracing.bundled.gallery import example
from tracing.features.bench.arms import is_correct
from tracing.features.compare.comparison_report import comparison_report
from tracing.features.compare.scoreboard import Scoreboard
from tracing.features.viewer.acceptance_report import acceptance_report
from tracing.report.estimates_report import whatif_report
from tracing.report.sentences import sentence
from tracing.runs.tables import paths
from tracing.runs.tables.header import loops
from tracing.runs.tables.outcomes import outcomes
from tracing.runs.tables.trace_set import open_set
from tracing.stats.hindsight import estimates

CANDIDATES = {"candidates": [[1, 2, 3], [4, 5, 6]]}


def test_the_authors_conditional_rates_give_their_acceptance_length():
    rates = [0.854, 0.803, 0.794, 0.783, 0.775, 0.759, 0.729]
    reach = [round(10_000 * math.prod(rates[:n])) for n in range(8)] + [0]
    summary = tracing.summarize(
        trace(lengths(n for n in range(8) for _ in range(reach[n] - reach[n + 1])))
    )
    assert summary.acceptance_length == pytest.approx(4.27, abs=0.005)
    assert summary.conditional == pytest.approx(rates, abs=0.001)
    assert summary.survival == pytest.approx([n / 10_000 for n in reach[1:8]])


def test_pooled_and_per_request_differ_and_unverified_slots_do_not_count():
    short = trace([step([1, 1], 1, 2, verified=1), step([1, 1], 0, 2), step([1, 1], 2, 2)])
    summary = tracing.summarize([short, trace(lengths([0], slots=1))])
    assert (summary.acceptance_length, summary.acceptance_length_per_request) == (7 / 4, 1.5)
    assert (summary.survival, summary.conditional) == ([0.5, 0.5], [0.5, 1.0])
    assert summary.acceptance_length_interval is None
    assert tracing.summarize(trace([])).acceptance_length is None


def test_each_cause_and_its_sentence():
    steps = [
        step([2, 4], 2, 9, **CANDIDATES),
        step([1, 5], 1, 4, **CANDIDATES),
        step([1, 4], 0, 3, **CANDIDATES),
        step([1, 4], 1, 9, **CANDIDATES),
        step([1, 4], 0, 9),
        step([], 0, 9),
        step([1, 4], 0, 3, **CANDIDATES),
    ]
    recorded = trace(steps, "stop")
    step_outcomes = outcomes(recorded)
    causes = [
        "all accepted",
        "overruled",
        "not picked",
        "not a candidate",
        "rejected",
        "plain",
        "stopped",
    ]
    assert [outcome.cause for outcome in step_outcomes] == causes
    assert [outcome.rescues for outcome in step_outcomes[:2]] == [(0,), ()]
    assert (
        sentence(recorded, recorded.steps[2], step_outcomes[2])
        == "In slot 0 the target wanted “␣t3”. That was candidate 3, but the selector chose “␣t1”."
    )
    frames = tracing.breakdown(recorded)
    assert frames["selector"][["count", "where"]].to_numpy().tolist() == [
        [1, [(0, 0)]],
        [1, [(0, 1)]],
    ]
    assert dict(zip(frames["ranks"]["rank"], frames["ranks"].steps, strict=True)) == {
        "1": 1,
        "2": 0,
        "3": 2,
        "none": 1,
    }
    assert frames["recall"].query("slot == 0").recall.tolist() == [0.4, 0.6, 1.0]


def test_a_sampled_draft_loses_the_draw_only_if_it_had_a_chance():
    steps = [step([1, 4], 0, 3, **CANDIDATES, picks=[{"p": p, "q": 0.8}, {}]) for p in (0.2, 0.0)]
    sampled = trace(steps, sampling={"temperature": 1, "max_new_tokens": 9})
    assert [outcome.cause for outcome in outcomes(sampled)] == ["lost the draw", "not picked"]
    assert "25% chance of acceptance (p = 0.2, q = 0.8)" in sentence(
        sampled, sampled.steps[0], outcomes(sampled)[0]
    )


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_equals_brute_force(seed):
    scores = np.random.default_rng(seed).normal(size=(4, 3, 3))
    scores[0] = scores[0, 0]

    def total(path):
        return sum(
            scores[slot, row, column]
            for slot, (row, column) in enumerate(itertools.pairwise((0, *path)))
        )

    lattices = paths.Lattices.of([[scores[0, :1].tolist(), *scores[1:].tolist()]])
    (best_path,) = lattices.viterbi(lattices.rows)
    assert tuple(best_path) == max(itertools.product(range(3), repeat=4), key=total)


def test_what_if_on_a_lattice_where_the_variants_diverge():
    scores = [[[0, 0.9, 1]], [[0, 0, 0], [0, 5, 0], [1, 0, 0]]]
    recorded = trace(
        [step([3, 4], 0, 2, **CANDIDATES, scores=scores), step([], 0, 5), step([], 0, 9)]
    )
    frames = tracing.whatif(recorded)
    assert dict(frames["variants"][["variant", "acceptance length"]].to_numpy()) == {
        "greedy walk": 1,
        "selector off": 1,
        "K = 2": 3,
        "Viterbi, best total score": 3,
        "Viterbi, likeliest path": 3,
        "oracle": 3,
    }


def test_speed_follows_from_the_timings_and_the_calibration():
    timings = {"backbone": 2.0, "verify": 8.0}  # drafting costs a quarter of a full verify
    steps = [step([1, 1], n, 2, timings=timings) for n in (2, 0)]
    blocks = tracing.whatif(trace(steps, verify_seconds=[1.0, 1.0, 2.0]))["blocks"]
    assert blocks.to_numpy().tolist() == [[1, 1.5, 1.5, 1.0], [2, 2.0, 2.5, 0.8]]


def test_comparing_finds_the_setting_and_the_first_divergence():
    a = trace([step([1, 4], 0, 3, **CANDIDATES, walk_scores=[[3, 2, 1], [3, 2.5, 1]])] * 2)
    b = a.model_copy(deep=True)
    b.steps[1].path, b.run.dtype = [1, 5], "bfloat16"
    result = tracing.compare(a, b)
    assert (result.paired, result.settings, result.interval) == (
        True,
        {"dtype": ("float32", "bfloat16")},
        None,
    )
    assert result.frames()["divergences"].iloc[0].tolist() == [0, 1, 1, " t4", " t5", 0.5, -0.5]


def test_unpaired_intervals_cover_chance_and_exclude_a_real_gap():
    generator = np.random.default_rng(0)
    a, b, c = (trace(lengths(generator.binomial(7, p, 200).tolist())) for p in (0.3, 0.3, 0.45))
    assert not tracing.compare(a, b).paired
    assert tracing.compare(a, b).interval[0] < 0 < tracing.compare(a, b).interval[1]
    assert tracing.compare(a, c).interval[0] > 0


def test_thinking_is_followed_from_the_prompt_across_split_tags():
    spell = {7: "<think>", 8: "</th", 9: "ink>"}
    recorded = trace([step([1], 0, token) for token in (2, 8, 9, 2, 2)], prompt=(7,), spell=spell)
    assert tracing.steps(recorded).thinking.tolist() == [True, True, True, False, False]


def test_loops_and_accuracy():
    assert loops([*range(30), *[1, 2, 3, 4, 5] * 14]) and not loops(list(range(200)))
    answers = ["so \\boxed{1{,}200} of 5", "3 + 4 = $1,200.00.", "1200 less 1", "1300-1200", "none"]
    assert [is_correct(text, "x\n#### 1,200") for text in answers] == [
        True,
        True,
        False,
        True,
        False,
    ]
    assert is_correct("4", None) is None


def test_tables_keep_formulas_as_text(tmp_path):
    spell = {1: "=SUM(", 2: " -2+3", 3: '"a",\n', 4: "@x"}
    recorded = trace([step([1, 2, 3, 4], 0, 5)], spell=spell)
    with tracing.export(recorded, tmp_path / "t.csv", table="slots").open(
        encoding="utf-8-sig", newline=""
    ) as file:
        assert [row["drafted"] for row in csv.DictReader(file)] == [
            "'=SUM(",
            "' -2+3",
            '"a",\n',
            "'@x",
        ]
    exact = pd.read_parquet(tracing.export(recorded, tmp_path / "t.parquet", table="slots"))
    assert exact.drafted.tolist() == list(spell.values())


def test_every_chart_is_a_valid_plotly_figure():
    traces = open_set([example("arithmetic"), example("dspark")])
    blocks = [
        *acceptance_report(traces),
        *whatif_report(estimates(traces)),
        *comparison_report(Scoreboard([traces.only([0]), traces.only([1])], "ab")),
    ]
    figures = [go.Figure(block["figure"]) for block in blocks if block["type"] == "chart"]
    assert len(figures) >= 10 and all(figure.data for figure in figures)

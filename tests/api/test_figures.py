"""`tracing.figures`. tests/browser/test_saving.py checks that they are what the page saves."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
import pytest

import tracing
from tests.builders import lengths, trace
from tests.counters.timed_files import with_and_without
from tests.stats.test_segments import tagged
from tracing.report.paper import paper_layout
from tracing.report.paper_labels import with_labels

TESTS = Path(__file__).parents[1]
BENCHMARK = TESTS / "released/510316f/files/whole-bench/results.json"
SET = "example-workload-dflash2"


def test_a_traces_figures_hold_its_own_counts_and_stand_alone():
    figures = tracing.figures(trace(lengths([0, 2, 2, 1, 2])))
    histogram = figures["step-lengths"]
    assert isinstance(histogram, go.Figure)
    bars = dict(zip(histogram.data[0].x, histogram.data[0].y, strict=True))
    assert {tokens: steps for tokens, steps in bars.items() if steps} == {1: 1, 2: 1, 3: 3}
    assert histogram.layout.title.text == "Tokens per step"
    assert histogram.layout.xaxis.title.text == "tokens that a step gave"
    assert "Click" not in histogram.layout.title.subtitle.text


@pytest.mark.slow
def test_the_names_are_those_in_the_manual(tmp_path):
    plain, drafting = with_and_without(tmp_path)
    of_a_trace = tracing.figures("example-dspark")
    names = set(of_a_trace)
    names |= set(tracing.figures(SET, costs="gpu-idle"))
    names |= set(tracing.figures(SET, "example-workload-lookup"))
    names |= set(tracing.figures(BENCHMARK.parent))
    names |= set(tracing.figures(drafting))
    assert list(tracing.figures(plain)) == list(tracing.figures(plain, drafting))
    manual = (TESTS.parent / "docs/figures.md").read_text("utf-8")
    table = manual.partition("| Given | Names |")[2].partition("\n\n")[0]
    listed = set(re.findall(r"`([a-z-]+)`", table)) - {"bench", "costs"}
    assert names == listed


def test_an_estimate_is_hatched_and_says_so(tmp_path):
    figure = tracing.figures("example-code")["fewer-drafts"]
    assert "estimated" in figure.layout.title.text
    assert figure.data[0].marker.pattern.shape == "/"
    _, drafting = with_and_without(tmp_path)
    counted = tracing.figures(drafting)["fewer-drafts"]
    patterns = {series.name: series.marker.pattern.shape for series in counted.data}
    assert patterns == {"estimate": "/", "measured": ""}
    hatches = {"/", "\\", "x"}
    assert hatches.isdisjoint(bar.marker.pattern.shape for bar in figure.layout.template.data.bar)


def test_a_replay_whose_length_is_an_estimate_is_hatched_beside_a_real_run():
    real = trace(lengths([0, 2, 1]))
    with pytest.warns(tracing.SetWarning, match="are an estimate"):
        figures = tracing.figures(real, real.model_copy(update={"kind": "replay"}))
    measured, estimated = figures["runs-step-lengths"].data
    assert (measured.name, measured.marker.pattern.shape) == ("A", None)
    assert (estimated.name, estimated.marker.pattern.shape) == ("B, estimate", "/")
    assert figures["runs"].layout.yaxis.ticktext == ("A", "B (estimate)")


def test_a_users_labels_are_neither_markup_nor_tex():
    values = ["<b>x</b>", "$a$"] * 2
    run = [tagged(trace(lengths([1, 2])), n, {"<i>": value}) for n, value in enumerate(values)]
    axis = tracing.figures(run, run)["runs-by-tag"].layout.xaxis
    assert set(axis.ticktext) == {"&lt;b&gt;x&lt;/b&gt;", "&#36;a&#36;"}
    assert "&lt;i&gt;" in axis.title.text


def test_what_cannot_be_drawn_is_refused(tmp_path):
    plain, drafting = with_and_without(tmp_path)
    for runs, options, reason in [
        ((), {}, "Give a trace"),
        ((SET, SET), {"exact": True}, "of one run"),
        ((BENCHMARK,), {"costs": "gpu-idle"}, "no what-if"),
        (([plain, drafting],), {}, "never pooled"),
        ((SET, drafting), {}, "cannot be taken together"),
    ]:
        with pytest.raises(tracing.UserError, match=reason):
            tracing.figures(*runs, **options)


def test_fewer_drafts_are_left_out_of_a_file_without_slots_unless_they_are_asked_for():
    log = TESTS / "released/510316f/files/counters/sglang.log"
    names = tracing.figures(log)
    assert "tokens-over-time" in names
    assert "fewer-drafts" not in names
    with pytest.raises(tracing.UserError, match="how often each slot's draft was accepted"):
        tracing.figures(log, costs="gpu-idle")


def test_the_labels_of_crowded_points_cover_each_other_nowhere():
    spots = np.random.default_rng(0).normal(0.5, 0.05, (30, 2))
    labels = [{"x": x, "y": y, "text": f"block:{n} (drafts)"} for n, (x, y) in enumerate(spots)]
    paper = with_labels(paper_layout("Title", ""), labels, [], np.zeros(2), np.ones(2))
    margin = paper["margin"]
    width = paper["width"] - margin["l"] - margin["r"]
    height = paper["height"] - margin["t"] - margin["b"]
    middles = [
        (width * label["x"] + label["ax"], height * (1 - label["y"]) + label["ay"])
        for label in paper["annotations"]
    ]
    assert len(middles) == 30
    assert all(0 < x < width and 0 < y < height for x, y in middles)
    for (x, y), (other_x, other_y) in combinations(middles, 2):
        assert abs(x - other_x) > 90 or abs(y - other_y) > 14  # a label's size in Helvetica

"""A replay's acceptance length is that of a real run with its settings."""

import json

import pytest
import torch

import tracing
from tests import builders, tiny
from tests.format.test_format import FIXTURES
from tracing.bundled.gallery import example
from tracing.engines.listener import NOBODY
from tracing.features.export.redaction import redacted
from tracing.features.inside import ablate
from tracing.format.files import parse
from tracing.format.trace import Logged, dumps
from tracing.report.view import head
from tracing.runs.folder import HEADER
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.trace_set import open_set

SUM = "Tom has 3 boxes of 12 apples and eats 5. How many are left? Count step by step."
ENDINGS = {
    "length": (SUM, {"max_new_tokens": 30}),
    "stop": (example("arithmetic").prompt.text, {"max_new_tokens": 128}),
}
CHANGES = [
    {"selector": False},
    {"drafter": "demo-dspark"},
    {"drafter": "ngram"},
    {"block_size": 3},
    {"verify": 2},
    {"ablate": "layer:14"},
]


def lengths(run):
    return [len(step.emitted) for step in run.steps]


def length(traces):
    return tracing.summarize(traces).acceptance_length


def headline(trace):
    shown = head(PagedTrace(open_set(trace)))
    return [" ".join(figure) for figure in shown["figures"]], " ".join(shown["notices"])


def assert_is_the_real_run(replay, source, real):
    assert real.output.token_ids == source.output.token_ids
    assert replay.own_steps == lengths(real)
    assert [step.position for step in replay.steps] == [step.position for step in source.steps]
    assert length(parse(dumps(replay))) == length(real)
    comparison = tracing.compare(source, replay)
    assert comparison.acceptance_length_a == pytest.approx(length(source))
    assert comparison.acceptance_length_b == pytest.approx(length(real))


@pytest.mark.slow
@pytest.mark.demo
@pytest.mark.parametrize("ending", ENDINGS)
def test_with_the_demo_a_replay_takes_the_steps_of_a_real_run(ending):
    prompt, options = ENDINGS[ending]
    options = options | {"device": "cpu", "dtype": "float32"}
    source = tracing.record(prompt, **options)
    assert source.output.finish_reason == ending
    assert_is_the_real_run(tracing.replay(source), source, source)
    differed = 0
    for change in CHANGES:
        real = tracing.record(prompt, **options, **change)
        assert_is_the_real_run(tracing.replay(source, **change), source, real)
        assert_is_the_real_run(tracing.replay(real), real, real)
        differed += lengths(real) != lengths(source)
    assert differed >= 3


@pytest.fixture(scope="module")
def gifted(pair, tmp_path_factory):
    """The tiny target with a draft model that is nearly itself, so that steps vary in length."""
    folder = tmp_path_factory.mktemp("nearby")
    with torch.no_grad():
        tiny.nearby(tiny.target(), noise=0.005).save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return pair | {"drafter": str(folder), "max_new_tokens": 40}


@pytest.fixture(scope="module")
def source(gifted):
    trace = tracing.record("one two", **gifted)
    assert len(set(lengths(trace))) > 2
    return trace


@pytest.mark.parametrize("limit", range(20, 25))
@pytest.mark.parametrize("change", [{}, {"block_size": 3}, {"block_size": 9}, {"drafter": "ngram"}])
def test_a_replay_takes_the_steps_of_a_real_run_up_to_any_limit(gifted, limit, change):
    options = gifted | {"max_new_tokens": limit}
    source = tracing.record("one two", **options)
    real = tracing.record("one two", **options | change)
    assert_is_the_real_run(tracing.replay(source, **change), source, real)


def test_an_unchanged_replay_has_its_runs_histogram_and_no_caveat(source):
    replay = tracing.replay(source)
    summary = tracing.summarize(replay)
    assert summary.histogram == tracing.summarize(source).histogram
    assert not summary.hindsight and not summary.length_note
    assert headline(replay)[0][0] == headline(source)[0][0]


def test_every_door_leads_with_the_real_figure_and_explains_the_histogram(
    source, gifted, cli, tmp_path
):
    real = tracing.record("one two", **gifted, block_size=2)
    figure = f"{length(real):.2f}"
    source.save(tmp_path / "source" / "0000.json")
    out = tmp_path / "runs" / "replay"
    printed = cli("replay", tmp_path / "source", "--block-size", 2, "--out", out)
    assert figure in printed and f"{length(source):.2f}" in printed
    assert "estimate" not in printed + cli.notices and "hindsight" not in printed

    shown = cli("show", out, "--json")
    assert shown["acceptance_length"] == length(real) and shown["hindsight"] is False
    assert (shown["counted_steps"], shown["steps"]) == (len(real.steps), len(source.steps))
    assert "source's anchors" in " ".join(cli("show", out).split())
    (listed,) = cli("runs", tmp_path / "runs", "--json")["runs"]
    assert (listed["acceptance_length"], listed["estimate"]) == (length(real), False)

    replay = tracing.load(out / "0000.json")
    figures, notices = headline(replay)
    assert figures[:2] == [f"{figure} tokens a step", f"{len(real.steps)} steps"]
    assert f"{len(source.steps)} steps drafted at the source's anchors" in notices
    assert length(parse(dumps(redacted(replay)))) == length(real)


def test_an_ablation_sets_two_real_runs_side_by_side(pair):
    source = tracing.record("one two", **pair)
    real = tracing.record("one two", **pair, ablate="convolution")
    effect = ablate(source, "convolution", {}, NOBODY).view(0)["effect"]
    assert f"{len(real.steps)} steps instead of {len(source.steps)}." in effect
    assert f"{length(real):.2f} tokens a step instead of {length(source):.2f}" in effect


def test_on_sampled_text_the_figure_is_that_of_greedy_drafts(gifted):
    source = tracing.record("one two", **gifted, temperature=0.3, draft_sampling="greedy")
    replay = tracing.replay(source)
    assert replay.own_steps == lengths(source) and max(replay.own_steps) > 1
    assert "a run with greedy drafts" in headline(replay)[1]


def test_a_replay_without_its_own_steps_is_marked_as_an_estimate(cli, tmp_path):
    path = FIXTURES / "replay.json"
    stored = tracing.load(path)
    summary = tracing.summarize(stored)
    assert summary.hindsight
    assert summary.acceptance_length == pytest.approx(
        1 + sum(step.accepted for step in stored.steps) / len(stored.steps)
    )
    assert "(estimate)" in cli("show", path)
    figures, notices = headline(stored)
    assert figures[0].endswith("estimated") and "Replay the source again" in notices


def test_a_listed_replay_of_an_earlier_release_is_marked_as_an_estimate(cli, tmp_path):
    tracing.load(FIXTURES / "replay.json").save(tmp_path / "runs" / "old" / "0000.json")
    header = {"kind": "replay", "result": {"traces": 1, "acceptance_length": 2.5}}
    (tmp_path / "runs" / "old" / HEADER).write_text(json.dumps(header))
    assert "2.50 (estimate)" in cli("runs", tmp_path / "runs")


def test_a_logged_answer_that_ends_on_an_accepted_draft_gains_no_token():
    last = builders.step([1, 1, 1], 2, 2) | {"emitted": [1, 1], "verified": 2}
    run = builders.trace([*builders.lengths([1], slots=3), last], finish="stop")
    replay = run.model_copy(update={"kind": "replay", "source": "a", "logged": Logged()})
    summary = tracing.summarize(parse(dumps(replay)))
    assert (summary.acceptance_length, summary.histogram, summary.hindsight) == (2, {2: 2}, False)


@pytest.mark.parametrize(
    ("kind", "own_steps", "problem"),
    [
        ("run", [2, 4], "is no replay"),
        ("replay", [2, 3], "does not add up"),
        ("replay", [2, 4, 0], "no tokens"),
        ("replay", [6], "more than a step can give"),
    ],
)
def test_own_steps_that_do_not_fit_the_text_are_refused(kind, own_steps, problem):
    trace = builders.trace(builders.lengths([1, 3], slots=3))
    changed = trace.model_copy(update={"kind": kind, "source": "a", "own_steps": own_steps})
    with pytest.raises(tracing.UserError, match=problem):
        parse(dumps(changed))


def test_a_set_of_replays_compares_and_breaks_down_as_the_real_runs_do(gifted):
    def runs(**change):
        traces = [tracing.record(text, **gifted, **change) for text in ("one", "two", "a b", "c")]
        for number, trace in enumerate(traces):
            trace.prompt.tags["half"] = str(number // 2)
        return traces

    sources = runs()
    real = runs(block_size=2)
    replays = [tracing.replay(source, block_size=2) for source in sources]
    assert tracing.summarize(replays).segments == tracing.summarize(real).segments
    replayed = tracing.compare(sources, replays)
    measured = tracing.compare(sources, real)
    assert replayed.interval == measured.interval is not None
    assert replayed.histogram_b == measured.histogram_b


def test_the_token_that_an_estimate_counts_past_the_end_is_no_gain():
    sources = []
    for number in range(8):
        last = builders.step([1, 1, 1], 2, 2) | {"emitted": [1, 1], "verified": 2}
        steps = [*builders.lengths([1, 2] * (4 + number % 3), slots=3), last]
        sources.append(builders.trace(steps, finish="stop", prompt=(number,)))
        sources[-1].prompt.text = str(number)
    stored = [trace.model_copy(update={"kind": "replay", "source": "a"}) for trace in sources]
    with pytest.warns(UserWarning, match="B: The replay's tokens a step are an estimate"):
        comparison = tracing.compare(sources, stored)
    assert comparison.acceptance_length_a == pytest.approx(length(sources))
    assert comparison.acceptance_length_b == pytest.approx(length(stored))
    assert comparison.difference > 0 and comparison.interval is None

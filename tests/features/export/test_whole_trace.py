"""An excerpt's headline and verdict are those of the whole trace."""

import json

import pytest

import tracing
from tests.features.record.test_own_steps import headline, length
from tests.format.test_format import FIXTURES
from tracing.bundled.gallery import example
from tracing.features.doctor import examination
from tracing.features.doctor.verdict import Verdict
from tracing.features.export.excerpt import excerpt
from tracing.features.export.redaction import redacted
from tracing.format.files import parse
from tracing.format.trace import dumps


def verdict(traces):
    return tracing.doctor(traces).attrs["verdict"]


def best_steps(trace):
    """The three neighbouring steps that flatter a trace most."""
    lengths = [len(step.emitted) for step in trace.steps]
    first = max(range(len(lengths) - 2), key=lambda start: sum(lengths[start : start + 3]))
    return range(first, first + 3)


def as_released(part):
    stored = json.loads(dumps(part))
    del stored["excerpt"]["whole"]
    return parse(json.dumps(stored).encode())


@pytest.mark.parametrize("name", ["code", "arithmetic", "sampling"])
def test_the_whole_traces_figures_outlast_cutting_and_redaction(name):
    whole = example(name)
    part = excerpt(whole, best_steps(whole))
    assert tracing.steps(part).length.mean() > length(whole)
    again = excerpt(part, range(1, 2))
    for cut in (part, again, redacted(part), redacted(redacted(again))):
        shared = parse(dumps(cut))
        assert length(shared) == length(whole)
        assert verdict(shared)["kind"] == verdict(whole)["kind"]
        assert "whole trace" in verdict(shared)["text"] and "`" not in verdict(shared)["text"]
        assert headline(shared)[0] == [
            f"{length(whole):.2f} tokens a step in the whole trace",
            f"{len(shared.steps)} of its {len(whole.steps)} steps shown",
        ]


def test_the_commands_say_that_the_figures_are_the_whole_traces(cli, tmp_path):
    whole = example("code")
    chosen = best_steps(whole)
    figure = f"{length(whole):.2f}"
    for name in ("part.json", "part.html"):
        steps = f"{chosen.start}:{chosen.stop}"
        cli("export", "example-code", "--steps", steps, "--out", tmp_path / name)
    page = (tmp_path / "part.html").read_text()
    assert f'"{figure}","tokens a step in the whole trace"' in page
    printed = cli("show", tmp_path / "part.json")
    (row,) = [line for line in printed.splitlines() if "Tokens a step in" in line]
    assert "in the whole trace" in row and figure in row
    cli("show", tmp_path / "part.json", "--fail-below", length(whole) + 0.01, status=1)
    assert "whole trace" in cli("doctor", tmp_path / "part.json")


def test_a_verdict_that_quotes_the_trace_is_redacted_with_it(monkeypatch):
    def quoting(findings, traces):
        return Verdict("hard text", f"it is weak on {traces.headers[0].tags}.")

    monkeypatch.setattr(examination, "verdict", quoting)
    whole = example("code").model_copy(deep=True)
    whole.prompt.tags["customer"] = "Secret Ltd"
    part = excerpt(whole, range(3))
    assert "Secret" in verdict(part)["text"]
    assert b"Secret" not in dumps(redacted(part))
    assert verdict(redacted(part))["kind"] == "hard text"


def test_an_excerpt_of_a_release_says_that_the_whole_is_unknown(cli, tmp_path):
    whole = example("arithmetic")
    part = as_released(excerpt(whole, range(len(whole.steps) - 1)))
    assert verdict(whole)["kind"] == "sound"
    for shared in (part, excerpt(part, range(3)), redacted(part)):
        assert verdict(shared)["kind"] == "too little evidence"
        assert headline(shared)[0][0] == "Unknown tokens a step in the whole trace"
        assert tracing.summarize(shared).length_of == "the chosen steps"
    printed = cli("show", part.save(tmp_path / "part.json"))
    assert "unknown" in printed and f"{length(part):.2f}" not in printed.split("Tokens per step")[0]


def test_in_a_set_the_verdict_is_on_the_whole_traces_alone():
    whole = example("code")
    part = excerpt(whole, best_steps(whole))
    assert verdict([whole, part]) == verdict(whole)
    assert verdict([part, part])["kind"] == "too little evidence"
    assert length([whole, part]) == length(whole)


def test_the_replay_of_an_excerpt_claims_nothing_of_the_whole(pair):
    replay = tracing.replay(excerpt(tracing.record("one two", **pair), range(3, 8)))
    assert "does not hold" in verdict(parse(dumps(replay)))["text"]


def test_an_excerpt_of_a_replay_keeps_the_real_figure_or_the_mark_of_an_estimate(pair):
    replay = tracing.replay(tracing.record("one two", **pair), drafter="ngram")
    summary = tracing.summarize(parse(dumps(excerpt(replay, range(2, 4)))))
    assert (summary.acceptance_length, summary.hindsight) == (length(replay), False)
    stored = tracing.load(FIXTURES / "replay.json")
    summary = tracing.summarize(excerpt(stored, range(1)))
    assert (summary.acceptance_length, summary.hindsight) == (length(stored), True)


def test_an_impossible_whole_is_refused():
    stored = json.loads(dumps(excerpt(example("code"), range(3))))
    stored["excerpt"]["whole"]["tally"]["steps"] = 0
    with pytest.raises(tracing.UserError, match="impossible acceptance length"):
        parse(json.dumps(stored).encode())

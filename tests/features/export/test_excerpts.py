"""A few steps of a trace, as a trace of their own."""

import json

import pytest

import tracing
from tests.format.test_format import FIXTURES
from tracing.bundled.gallery import example
from tracing.features.export.excerpt import excerpt
from tracing.features.export.redaction import redacted
from tracing.format.files import parse
from tracing.format.trace import dumps


def test_an_excerpt_has_just_its_steps_with_their_figures(cli, tmp_path):
    whole, out = example("code"), tmp_path / "part.json"
    cli("export", "example-code", "--steps", "14:19", "--out", out)
    part = tracing.load(out)
    assert part.steps == whole.steps[14:19] and part.excerpt.first_step == 14
    assert whole.output.text.count(part.output.text) and out.stat().st_size < len(dumps(whole)) / 6
    assert list(tracing.steps(part).cause) == list(tracing.steps(whole).cause[14:19])
    again = tracing.export(out, tmp_path / "again.json", steps="2:")
    assert json.loads(again.read_text())["excerpt"]["first_step"] == 16
    for steps, refusal in (
        ("5:5", "holds no step"),
        ("99", "holds no step"),
        ("a-b", "steps as A:B"),
    ):
        assert refusal in cli("export", "example-code", "--steps", steps, "--out", again, status=2)
    assert "overwrite the source" in cli("export", out, "--redact", "--out", out, status=2)


def test_an_excerpt_of_a_replay_is_valid_and_one_of_a_run_replays(pair):
    replay = tracing.load(FIXTURES / "replay.json")
    for first in range(len(replay.steps)):
        assert (
            parse(dumps(excerpt(replay, range(first, first + 1)))).steps[0] == replay.steps[first]
        )
    part = excerpt(tracing.record("one two", **pair), range(3, 8))
    assert [x.path for x in tracing.replay(part).steps] == [x.path for x in part.steps]
    assert tracing.check(part).verdict == "identical"
    with pytest.raises(tracing.UserError, match="redacted"):
        tracing.replay(redacted(part))


def test_what_cannot_be_run_again_is_refused_anywhere_in_a_probed_set(pair):
    whole = tracing.record("one two", **pair, presence_penalty=0.5)
    safe = redacted(whole).model_copy(update={"run": whole.run})  # as a hub's models stay named
    for other, refusal in ((safe, "redacted"), (excerpt(whole, range(3, 8)), "penalties")):
        for traces in ([other], [whole, other]):
            with pytest.raises(tracing.UserError, match=refusal):
                tracing.doctor(traces, probe=True)

"""Excerpts and redacted traces."""

import json
import re

import pytest
from hypothesis import given, settings

import tracing
from tests import builders
from tests.features.doctor.test_doctor import CASES
from tests.format.test_format import FIXTURES
from tracing.bundled.gallery import EXAMPLES, example
from tracing.features.export.excerpt import excerpt
from tracing.features.export.redaction import redacted
from tracing.format.files import parse
from tracing.format.trace import (
    Counters,
    Excerpt,
    Inside,
    Logged,
    Model,
    Prediction,
    Run,
    Sampling,
    Step,
    TopTokens,
    Values,
    dumps,
)

TEXTS = ["anchor", "wanted", "wanted_id", "drafted", "drafted_id", "committed", "committed_id"]
TRACES = {entry.name: entry.path for entry in EXAMPLES}
TRACES |= {path.name: path for path in FIXTURES.glob("*.json")}


def figures(frame):
    return frame.drop(columns=TEXTS, errors="ignore")


@pytest.mark.parametrize("name", TRACES)
def test_a_redacted_trace_keeps_every_figure_and_finding(name, cli, tmp_path):
    cli("export", TRACES[name], "--redact", "--out", out := tmp_path / "r.json")
    whole = tracing.load(TRACES[name])
    assert tracing.summarize(out) == tracing.summarize(whole)
    for table in (tracing.steps, tracing.slots):
        assert figures(table(out)).equals(figures(table(whole)))
    for key, frame in tracing.breakdown(whole).items():
        assert tracing.breakdown(out)[key].equals(frame)
    before = tracing.doctor(whole)
    after = tracing.doctor(out)
    worded = ~before.code.isin(["run-failed"])
    assert after[worded].equals(before[worded]) and after.attrs == before.attrs


@pytest.mark.parametrize("code", sorted(CASES.keys() - {"weights-differ", "prefix-cache"}))
def test_faults_of_the_text_are_still_named(code):
    ill = CASES[code](True)
    assert list(tracing.doctor(redacted(ill)).code) == list(tracing.doctor(ill).code)


def test_nothing_of_the_text_or_the_machine_is_left(tmp_path):
    trace = example("arithmetic").model_copy(deep=True)
    trace.kind, trace.source = "replay", trace.fingerprint()
    prompt, run = trace.prompt, trace.run
    prompt.tags, prompt.tools, prompt.template_args = (
        {"SECRET": "SECRET"},
        [{"SECRET": 1}],
        {"SECRET": True},
    )
    prompt.notices = prompt.not_honoured = ["SECRET"]
    run.target.name, run.drafter.name, run.error = "/home/SECRET/t", "SECRET/d", "SECRET"
    run.engine_args, run.sampling.stop = {"served_model_name": "SECRET"}, ("SECRET",)
    run.drafter_settings["model"] = "C:\\SECRET"
    trace.output.untraced = trace.output.stop_string = "SECRET"
    text = dumps(safe := redacted(trace)).decode()
    assert not re.search(f"SECRET|pencil|{b'pencil'.hex()}|{trace.source}", text)
    assert len(set(safe.prompt.token_ids)) == 1
    places = [
        at
        for at, x in enumerate(trace.output.token_ids)
        if trace.tokens[x].bytes == b" pencils".hex()
    ]
    assert len({safe.output.token_ids[at] for at in places}) == len(places) > 5  # no cipher
    assert all(
        re.fullmatch(r" t\d+|c\d+|·", bytes.fromhex(x.bytes).decode()) for x in safe.tokens.values()
    )
    assert safe.steps[4].inside.attention == trace.steps[4].inside.attention


def test_no_field_is_copied_into_a_redacted_trace_unseen():
    """Redaction copies these parts. Before you list a new field, see that it holds no text or id,
    or remove it in features/export/redaction.py."""
    reviewed_fields = {
        Run: """engine method selector candidate_walk draft_sampling missing decode_seconds
            prefill_seconds target drafter slots verify drafter_settings checkpoint_settings
            assumed_settings ablation dtype device sampling seed versions hub_kernels engine_args
            cached_tokens dropped verify_seconds error""",
        Sampling: """max_new_tokens temperature top_p top_k min_p presence_penalty
            frequency_penalty repetition_penalty stop""",
        Model: "name revision hash dtype quantization",
        Step: """position anchor path verified accepted emitted candidates unary scores walk_scores
            q p logprobs picks target_top final unpenalized confidence timings inside""",
        Values: "unary score q p logprob",
        TopTokens: "ids p logprobs",
        Inside: "predictions attention neighbour logit_gap",
        Prediction: "ids p",
        Logged: "prompt_tokens output_tokens counters",
        Counters: "engine steps drafted accepted histogram slots",
        Excerpt: "first_step steps tokens_before",
    }
    for part, names in reviewed_fields.items():
        assert part.model_fields.keys() == set(names.split()), part


@settings(deadline=None, max_examples=60)
@given(builders.traces())
def test_any_trace_stays_valid(trace):
    parse(dumps(redacted(trace)))
    for first in range(len(trace.steps)):
        assert len(parse(dumps(redacted(excerpt(trace, range(first, first + 1))))).steps) == 1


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

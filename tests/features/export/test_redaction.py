"""Redacted traces: what they keep, and what cannot be got back from them."""

import gzip
import json
import random
import re
import warnings
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings

import tracing
from tests import builders, capped
from tests.features.doctor.test_doctor import CASES
from tests.features.export import recovery
from tests.format.test_format import FIXTURES
from tracing.bundled.gallery import EXAMPLES, example
from tracing.features.doctor import examine
from tracing.features.export.excerpt import excerpt
from tracing.features.export.redaction import redacted, redacted_set
from tracing.format.files import parse
from tracing.format.trace import (
    Counters,
    Excerpt,
    Logged,
    Model,
    Run,
    Sampling,
    Tally,
    WholeTrace,
    dumps,
)
from tracing.runs.tables.trace_set import open_set
from tracing.stats.summary import summarize

# The first eight steps of the DSpark example, as release 510316f redacted them.
OLDER = Path(__file__).with_name("dspark-older-redaction.json.gz")
TEXTS = ["anchor", "wanted", "wanted_id", "drafted", "drafted_id", "committed", "committed_id"]
TIED_TO_A_TOKEN = ["kind", "unary", "score", "q", "p", "logprob", "confidence"]
TRACES = {entry.name: entry.path for entry in EXAMPLES}
TRACES |= {path.name: path for path in FIXTURES.glob("*.json")}


def figures(frame):
    return frame.drop(columns=TEXTS + TIED_TO_A_TOKEN, errors="ignore")


def assert_same_breakdown(safe, whole):
    kept = tracing.breakdown(safe)
    for name, frame in tracing.breakdown(whole).items():
        if name in ("kinds", "confidence"):  # totals, which lead to no step
            assert not any(map(len, kept[name].pop("where")))
            frame.pop("where")
        if name == "confidence":
            expected = pytest.approx(list(frame.pop("expected")), abs=0.005)
            assert list(kept[name].pop("expected")) == expected
        assert kept[name].equals(frame), name


@pytest.mark.parametrize("name", TRACES)
def test_a_redacted_trace_keeps_every_figure_and_finding(name, cli, tmp_path):
    out = tmp_path / "redacted.json"
    cli("export", TRACES[name], "--redact", "--out", out)
    whole = tracing.load(TRACES[name])
    assert tracing.summarize(out) == tracing.summarize(whole)
    for table in (tracing.steps, tracing.slots):
        assert figures(table(out)).equals(figures(table(whole)))
    assert tracing.slots(out)[TIED_TO_A_TOKEN].isna().all(axis=None)
    assert_same_breakdown(out, whole)
    for key, frame in tracing.whatif(whole).items():
        assert tracing.whatif(out)[key].equals(frame)
    before = tracing.doctor(whole)
    after = tracing.doctor(out)
    worded = ~before.code.isin(["run-failed"])
    facts = ["code", "severity", "evidence"]  # the advice asks for nothing that needs the text
    assert after.loc[worded, facts].equals(before.loc[worded, facts])
    assert after.attrs["verdict"]["kind"] == before.attrs["verdict"]["kind"]
    assert "None" not in cli("show", out, "--steps")


def test_greedy_drafts_are_judged_as_before(pair):
    options = {"temperature": 1.0, "draft_sampling": "greedy", "max_new_tokens": 60}
    whole = tracing.record("one two", **pair | options)
    before = tracing.doctor(whole)
    assert "A sampled draft's would have been" in before.set_index("code").evidence["greedy-drafts"]
    after = tracing.doctor(redacted(whole))
    assert after.drop(columns="advice").equals(before.drop(columns="advice"))


def test_causes_that_rest_on_probabilities_are_told_without_them(cli, tmp_path):
    steps = [
        builders.step([1], 0, 2, picks=[{"p": 0.1, "q": 1}], unpenalized=[0.9]),
        builders.step([1], 0, 2, picks=[{"p": 0.1, "q": 1}], unpenalized=[0.1]),
    ]
    whole = builders.trace(steps, sampling={"max_new_tokens": 9, "temperature": 1})
    path = redacted(whole).save(tmp_path / "redacted.json")
    assert cli("show", path, "--steps", "--json")["reasons"] == [
        [
            "In slot 0 a penalty lowered the target's probability of “other”, "
            "and “␣t1” replaced it.",
            "In slot 0 “other” lost the draw, and “␣t2” replaced it.",
        ]
    ]


@pytest.mark.parametrize("code", sorted(CASES))
def test_faults_are_still_named(code):
    ill = open_set(CASES[code](True))
    before = [(finding.code, finding.severity) for finding in examine(ill).findings]
    after = [(finding.code, finding.severity) for finding in examine(redacted_set(ill)).findings]
    assert after == before and code in dict(after)


def test_a_shifted_block_has_the_same_figures_in_a_text_full_of_repeats():
    text = random.Random(0).choices(range(1, 9), k=200)
    steps = []
    for place in range(len(text) - 4):
        path = text[place + 1 : place + 4]
        if path[0] == text[place]:
            path[0] = 9
        steps.append(builders.step(path, 0, text[place]))
    whole = builders.trace(steps, method="dflash", selector=False)
    assert "block-layout" in set(tracing.doctor(whole).code)
    after = tracing.doctor(redacted(whole))
    assert after.drop(columns="advice").equals(tracing.doctor(whole).drop(columns="advice"))


def test_repeats_of_one_text_still_count_once_in_a_redacted_set():
    names = ("arithmetic", "arithmetic", "arithmetic", "code", "prose", "rescue", "sampling")
    traces = open_set([example(name) for name in names])
    assert summarize(traces).acceptance_length_interval
    assert summarize(redacted_set(traces)) == summarize(traces)


def page_content(path):
    """Return the view model in an exported page."""
    (content,) = re.findall(r'id="data">(.*?)</script>', path.read_text(), re.DOTALL)
    return json.loads(content)


def test_two_engines_are_compared_before_a_set_is_redacted_and_no_token_is_named(tmp_path):
    source = example("arithmetic").model_copy(deep=True)
    replay = source.model_copy(deep=True)
    source.run.engine = "vllm"
    step = next(step for step in source.steps if step.accepted < step.verified - 1)
    step.path[-1] = step.candidates[-1][-1]
    replay.kind = "replay"
    replay.source = source.fingerprint()
    quoted = tracing.doctor([source, replay]).set_index("code").evidence["engine-differs"]
    assert " against " in quoted

    page = tracing.export([source, replay], tmp_path / "set.html", redact=True)
    findings = page_content(page)["set"]["doctor"]
    (evidence,) = [block["evidence"] for block in findings if block.get("code") == "engine-differs"]
    assert evidence.startswith(quoted.partition(":")[0] + ". The drafter's logits")
    hashes = open_set(source).headers[0].model_dump(include={"prompt", "text", "conversation"})
    assert not any(value[:12] in page.read_text() for value in hashes.values())


def steps_in(path):
    if path.suffix == ".json":
        return json.loads(path.read_text())["steps"]
    pages = page_content(path)["traces"]["0"]["pages"]
    return [step for page in pages for step in page["steps"]]


@pytest.fixture(scope="module")
def dspark():
    return excerpt(example("dspark"), range(8))


@pytest.fixture
def exports(dspark, tmp_path):
    """Exports the DSpark steps in the older form, in today's, and in the older redacted again."""

    def export(ending):
        older, current, again = (tmp_path / f"{name}.{ending}" for name in "abc")
        with warnings.catch_warnings(action="ignore"):
            tracing.export(OLDER, older, table="slots")
            tracing.export(dspark, current, table="slots", redact=True)
            tracing.export(OLDER, again, table="slots", redact=True)
        return older, current, again

    return export


@pytest.mark.parametrize("ending", ["json", pytest.param("html", marks=pytest.mark.slow)])
def test_the_answer_comes_back_from_the_older_form_and_no_longer(ending, exports, dspark):
    answer = dspark.output.token_ids
    guess, by_guessing = Counter(answer).most_common(1)[0]

    def tokens_recovered(path):
        steps = steps_in(path)
        real = recovery.real_ids(steps)
        renamed = [steps[0]["anchor"], *(token for step in steps for token in step["emitted"])]
        pairs = zip(renamed, answer, strict=True)
        return sum(real.get(new_id, guess) == token for new_id, token in pairs)

    older, current, again = map(tokens_recovered, exports(ending))
    assert older > 0.75 * len(answer) > by_guessing
    assert current == again == by_guessing


@pytest.mark.parametrize(("ending", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_a_table_no_longer_confirms_a_guess(ending, read, exports, dspark):
    older, current, again = (read(path) for path in exports(ending))
    assert recovery.confirmed_drafts(older, dspark) == len(older) > 50
    assert recovery.confirmed_drafts(current, dspark) == 0
    assert recovery.confirmed_drafts(again, dspark) == 0


def places_of_real_numbers(value, place=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from places_of_real_numbers(inner, f"{place}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from places_of_real_numbers(inner, place)
    elif isinstance(value, float) or value in ("NaN", "Infinity", "-Infinity"):
        yield place


@pytest.mark.parametrize("name", TRACES)
def test_the_only_real_numbers_left_are_settings_times_and_rounded_totals(name):
    document = json.loads(dumps(redacted(tracing.load(TRACES[name]))))
    for place in places_of_real_numbers(document):
        assert place.startswith((".run.", ".steps.timings.", ".redacted.totals.")), place
    assert not re.search(r"\.\d{3}", json.dumps(document["redacted"]))


def test_the_older_form_opens_with_a_warning_and_can_be_redacted_again(dspark, cli, tmp_path):
    warning = "may give its text away"
    for command in ("show", "doctor", "whatif", f"export --out {tmp_path / 'page.html'}"):
        printed = cli(*command.split(), OLDER) + cli.notices
        assert warning in " ".join(printed.split()), command
    assert warning in page_content(tmp_path / "page.html")["traces"]["0"]["head"]["notices"][-1]
    for call in (tracing.load, tracing.steps, tracing.summarize):
        with pytest.warns(UserWarning, match=warning):
            call(OLDER)

    again = redacted(parse(gzip.decompress(OLDER.read_bytes())), mark=1)
    expected = redacted(dspark, mark=1)
    expected.excerpt.whole = None  # the older file does not hold it
    # The older form did not keep the steps' parts, so they alone cannot come back.
    assert set(tracing.steps(again).part) == {"unknown"}
    parts = {"redacted": {"steps": {"__all__": {"part"}}}}
    assert again.model_dump(exclude=parts) == expected.model_dump(exclude=parts)
    printed = cli("show", again.save(tmp_path / "again.json")) + cli.notices
    assert "earlier release" not in printed


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda kept: kept["steps"].pop(), "another length than its steps"),
        (lambda kept: kept.update(steps=None), "lacks `redacted.steps`"),
        (lambda kept: kept.update(totals=None), "is absent"),
        (lambda kept: kept["totals"]["kinds"]["word"].update(drafts=2**30), "more drafts"),
        (lambda kept: kept["steps"][2].update(predictable=[7]), "in step 2"),
        (lambda kept: kept["steps"][2].update(paths={"K = 2": [17] * 7}), "in step 2"),
    ],
)
def test_what_was_worked_out_must_fit_the_trace(damage, problem):
    document = json.loads(dumps(redacted(example("arithmetic"))))
    damage(document["redacted"])
    with pytest.raises(tracing.UserError, match=problem):
        parse(json.dumps(document).encode())


def test_no_token_is_blamed_across_redacted_traces():
    safe = [redacted(example("arithmetic")) for _ in range(3)]
    assert len(tracing.scoreboard([example("arithmetic")] * 3)["tokens"])
    assert tracing.scoreboard(safe)["tokens"].empty


@pytest.mark.slow
@pytest.mark.parametrize("name", ["set.html", "set.csv"])
def test_a_set_is_redacted_a_trace_at_a_time(name, tmp_path):
    folder = tmp_path / "set"
    folder.mkdir()
    for number in range(60):
        (folder / f"{number}.json.gz").write_bytes(TRACES["code"].read_bytes())
    command = ("export", folder, "--out", tmp_path / name)
    plain = capped.run_command(*command, mib=1000, seconds=120)
    safe = capped.run_command(*command, "--redact", mib=int(1.2 * plain.peak_mib), seconds=120)
    assert plain.status == safe.status == 0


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
    run.seed = 7
    text = dumps(safe := redacted(trace)).decode()
    assert not re.search(f"SECRET|pencil|{b'pencil'.hex()}|{trace.source}", text)
    assert len(set(safe.prompt.token_ids)) == 1
    places = [
        at
        for at, x in enumerate(trace.output.token_ids)
        if trace.tokens[x].bytes == b" pencils".hex()
    ]
    assert len({safe.output.token_ids[at] for at in places}) == len(places) > 5  # no cipher
    spellings = [bytes.fromhex(token.bytes).decode() for token in safe.tokens.values()]
    assert all(re.fullmatch(r" t\d+|c\d+|other|·", spelling) for spelling in spellings)
    assert safe.run.seed == 0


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
        Model: "name revision hash dtype quantization quantization_format",
        Logged: "prompt_tokens output_tokens counters",
        Counters: "engine steps drafted accepted histogram slots",
        Excerpt: "first_step steps tokens_before whole",
        WholeTrace: "tally verdict reason redacted_reason",
        Tally: "tokens steps estimate",
    }
    for part, names in reviewed_fields.items():
        assert part.model_fields.keys() == set(names.split()), part


@settings(deadline=None, max_examples=60)
@given(builders.traces())
def test_any_trace_stays_valid(trace):
    safe = parse(dumps(redacted(trace, mark=1)))
    assert figures(tracing.steps(safe)).equals(figures(tracing.steps(trace)))
    assert figures(tracing.slots(safe)).equals(figures(tracing.slots(trace)))
    assert redacted(safe, mark=1) == safe
    for first in range(len(trace.steps)):
        assert len(parse(dumps(redacted(excerpt(trace, range(first, first + 1))))).steps) == 1

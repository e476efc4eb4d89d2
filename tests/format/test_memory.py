"""The estimate of a file's memory, and that what is recorded stays within its allowance."""

import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tracing
from dflash2 import UserError
from tests import builders
from tests.format import expanding
from tracing.bundled.gallery import EXAMPLES, example
from tracing.format import memory
from tracing.format.files import parse, parse_within
from tracing.format.results import Results, load_results
from tracing.format.trace import MAX_TOKENS, Message, dumps, snapshot

NO_LIMIT = 1 << 60
MARKS = '{}[],:"\\a😀'


def values_size(text):
    return memory.json_sizes(text)["the number of values in its JSON"]


@given(st.lists(st.text(MARKS, max_size=8), min_size=1, max_size=6), st.integers(1, 9))
def test_what_a_string_holds_is_never_counted_as_values(texts, chunk_bytes):
    def document(strings):
        return json.dumps([[string, {string: [1]}] for string in strings]).encode()

    expected = values_size(document([""] * len(texts)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "_CHUNK_BYTES", chunk_bytes)
        assert values_size(document(texts)) == expected


@pytest.mark.parametrize("name", ["dflash", "plain", "rescue"])
def test_the_estimate_is_near_what_python_allocates(name):
    text = dumps(example(name))
    tracemalloc.start()
    try:
        parse(text)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak <= sum(memory.json_sizes(text).values()) <= 2 * peak


@pytest.mark.parametrize("entry", EXAMPLES, ids=lambda entry: entry.name)
def test_recorded_steps_earn_what_they_take_so_that_any_number_of_them_opens(entry):
    trace = example(entry.name)
    whole = dumps(trace)
    stepless = dumps(snapshot(trace.model_copy(update={"steps": []})))
    _, whole_size = parse_within(whole, entry.name, NO_LIMIT)
    _, stepless_size = parse_within(stepless, entry.name, NO_LIMIT)
    assert whole_size - stepless_size <= memory.ALLOWANCE_PER_BYTE * (len(whole) - len(stepless))


def test_a_trace_over_the_base_opens_by_its_steps_however_it_was_saved_again(monkeypatch):
    monkeypatch.setattr(memory, "BASE_ALLOWANCE", 0)
    trace = example("dflash")
    raw = json.loads(dumps(trace))
    assert parse(dumps(trace)) == trace
    assert parse(json.dumps(raw, sort_keys=True, indent=2).encode("utf-16")) == trace
    with pytest.raises(UserError, match="mainly because of its length"):
        parse(json.dumps(raw | {"added": "x" * 4_000_000}).encode())


def test_results_over_the_base_open_by_their_requests(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "BASE_ALLOWANCE", 0)
    results = Results.model_validate(expanding.RESULTS)
    results.arms[0].requests *= 1000
    assert load_results(results.save(tmp_path / "results.json")) == results


def test_an_answer_that_loops_on_the_longest_token_of_a_vocabulary_opens(tmp_path):
    steps = [builders.step([1] * 7, 7, 1)] * 16_000
    trace = builders.trace(steps, spell={1: " " * 128})
    trace.output.text = " " * 128 * 128_000
    assert len(tracing.load(trace.save(tmp_path / "t.json.gz")).output.token_ids) == 128_001


def test_the_longest_prompt_opens_though_its_text_is_json():
    trace = builders.trace(builders.lengths([1]), prompt=[123_456] * MAX_TOKENS)
    text = '{"a":[1]},' * (MAX_TOKENS // 3)
    trace.prompt.text = trace.prompt.rendered = text
    trace.prompt.messages = [Message(role="user", content=text)]
    assert parse(dumps(trace)).prompt == trace.prompt


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        *(
            (lambda place=place: expanding.spelled(place, 20_000, "a" * 4096), "tokens' spellings")
            for place in expanding.PLACES_OF_A_TOKEN
        ),
        (lambda: expanding.spelled("prompt", 2000, "\x01" * 4096), "tokens' spellings"),
        (lambda: expanding.many("drafts", 1_000_000), "the number of its drafts"),
        (lambda: expanding.with_long_names(100_000, 1000), "its settings"),
    ],
)
def test_a_refusal_names_the_cause_and_the_limit(make, cause):
    with pytest.raises(UserError, match=rf"{cause}\. The limit for it is \d+ MiB\.$"):
        parse(make())


def nested(levels):
    return "[" * levels + "]" * levels


@pytest.mark.parametrize(
    ("place", "fits", "too_much", "message"),
    [
        (["added"], nested(199), nested(201), "nested more than 200"),
        (["run", "engine_args", "a"], nested(14), nested(15), "nested more than 16"),
        (["run", "slots"], "256", "257", "256"),
    ],
    ids=["nesting", "settings", "slots"],
)
def test_a_stated_limit_holds(place, fits, too_much, message):
    assert parse(expanding.with_json_at(expanding.sample(), place, fits)).steps
    with pytest.raises(UserError, match=message):
        parse(expanding.with_json_at(expanding.sample(), place, too_much))


def test_a_slot_has_at_most_1024_candidates():
    def with_candidates(k):
        return dumps(builders.trace([builders.step([1], 0, 2, candidates=[list(range(k))])]))

    assert len(parse(with_candidates(1024)).steps[0].candidates[0]) == 1024
    with pytest.raises(UserError, match="the limit is 1 to 1024"):
        parse(with_candidates(1025))


def test_a_prompt_has_at_most_two_million_tokens():
    ids = expanding.array("1", MAX_TOKENS + 1)
    with pytest.raises(UserError, match="at most 2000000"):
        parse(expanding.with_json_at(expanding.sample(), ["prompt", "token_ids"], ids))

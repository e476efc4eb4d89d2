import errno
import gc
import gzip
import json
import math
import os
import subprocess
import sys

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracing
from dflash2 import UserError
from tests import builders
from tests.conftest import ROOT
from tracing.bundled.gallery import EXAMPLES
from tracing.features.viewer.reports import trace_reports
from tracing.format.files import parse
from tracing.format.tokens import label, pieces
from tracing.format.trace import Token, dumps
from tracing.report.estimates_report import whatif_report
from tracing.report.view import encode, whole
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.trace_set import open_set
from tracing.stats.hindsight import estimates

FIXTURES = ROOT / "tests" / "fixtures" / "v1"
SAMPLE = FIXTURES / "dflash2.json"
VERSION_1 = {
    "dflash2": lambda t: len(t.steps[0].scores[0]) == 1 and len(t.steps[0].scores[1]) == 16,
    "sampled": lambda t: 0 < t.steps[0].q[0][0] < 1,
    "dflash": lambda t: t.run.method == "dflash" and t.steps[0].scores is None,
    "dspark": lambda t: (
        t.run.method == "dspark" and len(t.steps[0].confidence) == len(t.steps[0].path)
    ),
    "plain": lambda t: t.run.drafter is None and t.steps[0].path == [],
    "missing-parts": lambda t: "candidates" in t.run.missing and t.steps[0].candidates is None,
    "replay": lambda t: t.source == tracing.load(SAMPLE).fingerprint(),
    "non-finite": lambda t: math.isnan(t.steps[0].unary[0][0]),
    "cancelled": lambda t: (
        (t.status, len(t.steps), t.output.finish_reason) == ("cancelled", 1, None)
    ),
    "failed": lambda t: (t.status, t.steps) == ("failed", []) and t.run.error,
}


def strict_json(data):
    return json.loads(data, parse_constant=lambda word: pytest.fail(f"bare {word}"))


def view_everything(trace):
    paged = PagedTrace(open_set(trace))
    shown = strict_json(
        encode([whole(paged), trace_reports(paged), whatif_report(estimates(paged.trace_set))])
    )[0]
    return {key: [x for page in shown["pages"] for x in page[key]] for key in ("steps", "notes")}


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize("name", VERSION_1)
def test_version_1_files_open_whole(name):
    """The files of version 1 are the promise: never record them again."""
    path = FIXTURES / f"{name}.json"
    trace = tracing.load(path)
    raw = strict_json(path.read_bytes())
    assert VERSION_1[name](trace)
    assert contains(strict_json(dumps(trace)), raw)
    jsonschema.validate(raw, tracing.json_schema())
    assert len(view_everything(trace)["notes"]) == len(trace.steps)


def test_the_published_schema_is_current(cli):
    assert json.loads(cli("schema")) == json.loads(
        (ROOT / "docs" / "trace.schema.json").read_text()
    )


@given(builders.traces(), st.sampled_from(["t.json", "t.json.gz"]))
def test_a_trace_survives_save_and_load_and_its_steps_rebuild_its_output(
    tmp_path_factory, trace, name
):
    path = trace.save(tmp_path_factory.getbasetemp() / name)
    again = tracing.load(path)
    assert repr(again.model_dump()) == repr(trace.model_dump())  # NaN is not equal to itself
    raw = strict_json(
        gzip.decompress(path.read_bytes()) if name.endswith("gz") else path.read_bytes()
    )
    assert [t for step in raw["steps"] for t in step["emitted"]] == raw["output"]["token_ids"][1:]


@settings(max_examples=60)
@given(builders.traces())
def test_every_valid_trace_can_be_viewed(trace):
    assert len(view_everything(parse(dumps(trace)))["steps"]) == len(trace.steps)


def changed(path, value):
    raw = place = json.loads(SAMPLE.read_bytes())
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return json.dumps(raw).encode()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 2, "version 2, newer"),
        (["version"], True, "no valid format version"),
        (["format"], "other", "not a trace"),
        (["steps", 0, "accepted"], 99, "in step 0, accepted"),
        (["steps", 0, "accepted"], "1", "steps.0.accepted"),
        (["steps", 1, "position"], 3, "in step 1, its anchor"),
        (["steps", 0, "emitted"], [7], "do not rebuild"),
        (["steps", 0, "unary", 0], [1.0], "unary is not"),
        (["steps", 0, "scores", 1], [[1.0]], "scores is not"),
        (["steps", 0, "unary", 0, 0], math.nan, "not strict JSON"),
        (["steps", 0, "path"], [1] * 257, "at most 256"),
        (["tokens"], {}, "token table"),
        (["kind"], "replay", "no source"),
        (["run", "engine_args"], {"a": json.loads("[" * 30 + "]" * 30)}, "nested more than 16"),
    ],
)
def test_a_wrong_trace_gets_a_one_line_refusal(path, value, message):
    with pytest.raises(UserError, match=message) as refusal:
        parse(changed(path, value))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda data: data[:-200], "cut off"),
        (lambda data: gzip.compress(data)[:-200], "cut or damaged gzip"),
        (lambda data: b"", "empty"),
        (lambda data: b"a,b\n1,2", "not JSON"),
        (lambda data: b"PK\x03\x04", "looks like application/zip"),
        (lambda data: b"[" * 100_000, "nested more than 200"),
        (lambda data: gzip.compress(b" " * (2 << 20)), "over the limit of 1 MiB"),
    ],
)
def test_a_damaged_file_is_named_for_what_it_is(make, message, tmp_path):
    (tmp_path / "t.json").write_bytes(make(SAMPLE.read_bytes()))
    with pytest.raises(UserError, match=message):
        tracing.load(tmp_path / "t.json", max_bytes=1 << 20)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_trace_saved_again_by_an_editor_opens(encoding):
    text = json.dumps(json.loads(changed(["added"], 1)), indent=1).replace("\n", "\r\n")
    for spelling in (text, SAMPLE.read_text(encoding="utf-8")):
        assert parse(spelling.encode(encoding)) == tracing.load(SAMPLE)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=int(os.environ.get("FUZZ", 250)))
@given(st.data(), JSON)
def test_any_one_change_is_refused_or_can_be_viewed(data, value):
    place, path = json.loads(SAMPLE.read_bytes()), []
    while isinstance(place, dict | list) and place and (not path or data.draw(st.integers(0, 5))):
        path.append(
            data.draw(
                st.sampled_from(list(place) if isinstance(place, dict) else range(len(place)))
            )
        )
        place = place[path[-1]]
    try:
        trace = parse(changed(path, value))
    except UserError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert view_everything(trace)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "t.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left"):
        tracing.load(SAMPLE).save(tmp_path / "t.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.json", "old")]


def test_labels_hide_nothing_and_running_text_joins_characters():
    tokens = {
        i: Token(bytes=data.hex())
        for i, data in enumerate([b" a\n", b"\xe6\x97", b"\xa5", b"", b"\xe2\x80\xae"])
    }
    assert [label(*item) for item in tokens.items()] == [
        "␣a↵",
        "‹E6›‹97›",
        "‹A5›",
        "‹id 3›",
        "‹U+202E›",
    ]
    assert pieces([0, 1, 2], tokens) == [" a\n", "", "日"]


@pytest.mark.parametrize("entry", EXAMPLES, ids=lambda entry: entry.name)
def test_a_step_stays_within_its_size(entry, tmp_path):
    trace = tracing.load(entry.path)
    for step in trace.steps:
        step.inside = None  # an ordinary trace has none
    zipped = trace.save(tmp_path / "t.json.gz").read_bytes()
    assert len(zipped) / len(trace.steps) <= 7000
    assert len(gzip.decompress(zipped)) / len(trace.steps) <= 20_000


def test_viewing_never_imports_torch(tmp_path):
    code = f"""
import sys, tracing
assert not {{"pydantic", "numpy"}} & set(sys.modules), "a vLLM worker would import these too"
from tracing.cli.main import build
from tracing.ui.app import build_app
from tracing.ui.site import Site
build(), build_app(Site(view_only=True))
assert tracing.load({str(SAMPLE)!r})._repr_html_().startswith("<iframe")
tracing.export({str(SAMPLE)!r}, {str(tmp_path / "x.parquet")!r})
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("frozen", [False, True])
def test_opening_a_long_trace_leaves_the_collector_as_it_was(frozen, monkeypatch):
    expected = tracing.load(FIXTURES / "dflash2.json")
    monkeypatch.setattr("tracing.format.files._LONG_BYTES", 0)
    if frozen:
        gc.freeze()
    try:
        before = gc.get_freeze_count() > 0
        assert tracing.load(FIXTURES / "dflash2.json") == expected
        assert (gc.isenabled(), gc.get_freeze_count() > 0) == (True, before)
    finally:
        gc.unfreeze()

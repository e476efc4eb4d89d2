"""Sets are analysed from cached rows, which are never stale and never needed."""

import json
import os
import re
import subprocess
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

import tracing
from dflash2 import UserError
from tests.builders import RUN, lengths, trace
from tracing.bundled.gallery import EXAMPLES, example
from tracing.features.export import selection
from tracing.format import disk
from tracing.report import view
from tracing.runs.tables import cache, reduce
from tracing.runs.tables.trace_set import open_set


def length(source):
    return tracing.summarize(source).acceptance_length


def page_data(source):
    return json.loads(re.search(r'id="data">(.*?)</script>', tracing.to_html(source), re.S)[1])


def test_no_later_analysis_opens_a_trace(run, opened, cli):
    assert (length(run), len(opened)) == (2.5, 4)
    for analysis in (tracing.doctor, tracing.whatif, tracing.breakdown, tracing.slots):
        analysis(run)
    tracing.compare(run, run)
    for words in (["show", "--breakdown"], ["doctor"], ["whatif"], ["compare", run]):
        cli(*words, run)
    assert len(opened) == 4


@pytest.mark.parametrize("name", [entry.name for entry in EXAMPLES])
def test_cached_rows_equal_those_of_the_trace_in_memory(name, opened):
    path = next(entry.path for entry in EXAMPLES if entry.name == name)
    tracing.summarize(path)
    for analysis in (tracing.steps, tracing.slots, tracing.doctor):
        pd.testing.assert_frame_equal(analysis(path), analysis(example(name)))
    assert len(opened) == 1


def test_a_file_changed_in_place_is_read_again_even_at_its_old_size_and_time(run):
    path, before = run / "0001.json", length(run)
    data = path.read_bytes()
    stat = path.stat()
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        path.write_bytes(data.replace(b"207432", b"207439"))  # the token " t2" is now " t9"
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert set(tracing.steps(run).query("trace == 1").wanted) == {" t9"}
    (run / "0003.json").unlink()
    assert (before, length(run)) == (2.5, 2)


def test_a_file_that_may_still_change_unseen_is_not_cached(run, monkeypatch):
    monkeypatch.setattr(disk, "SETTLED_SECONDS", 3600)
    assert length(run) == 2.5 and not cache.folder().exists()


def test_changed_code_reads_again(run, opened, monkeypatch):
    length(run)
    monkeypatch.setattr(cache, "code_hash", lambda: "another release")
    assert (length(run), len(opened)) == (2.5, 8)


def test_the_key_holds_all_the_code_that_makes_rows():
    # Only the shards, and the pages that they import, write rows.
    script = "import sys, tracing.runs.tables.shards; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = {name for name in loaded if name.startswith(("dflash2.", "tracing."))}
    sources = {name: Path(find_spec(name).origin) for name in ours}
    unhashed = {
        name
        for name, source in sources.items()
        if source not in cache.hashed_sources() and source.name != "__init__.py"
    }
    # These only write files, refuse, and word refusals.
    assert unhashed == {"dflash2.atomic", "dflash2.errors", "dflash2.advice", "dflash2.english"}


@pytest.mark.parametrize("harm", ["delete", "cut", "flip"])
def test_a_harmed_cache_changes_no_figure(run, harm):
    traces = open_set(run)
    expected = tracing.slots(run)
    for path in cache.folder().iterdir():
        data = path.read_bytes()
        if harm == "delete":
            path.unlink()
        else:
            flipped = data[:40] + bytes(x ^ 1 for x in data[40:400]) + data[400:]
            path.write_bytes(data[:100] if harm == "cut" else flipped)
    assert traces.steps("length").length.mean() == 2.5  # a set that was open already
    pd.testing.assert_frame_equal(tracing.slots(run), expected)


def test_an_open_set_says_so_when_its_files_have_changed(run):
    traces = open_set(run)
    trace(lengths([7])).save(run / "0000.json")
    cache.forget(run)
    for use in (lambda: traces.load(0), lambda: traces.steps("length")):
        with pytest.raises(UserError, match="has changed or gone"):
            use()


def test_a_cache_that_cannot_be_written_costs_only_time(run, monkeypatch):
    monkeypatch.setenv("DFLASH2_LENS_CACHE", str(run / "0000.json"))
    assert length(run) == 2.5


def test_the_cache_is_bounded(run, monkeypatch):
    def size():
        return sum(path.stat().st_size for path in cache.folder().iterdir())

    length(run / "0000.json")
    monkeypatch.setattr(cache, "MAX_BYTES", limit := size() * 3 // 2)
    for path in run.iterdir():
        length(path)
    assert limit < size() < 2 * limit  # room is made before each write


def test_a_damaged_trace_is_named_and_the_rest_are_analysed(run, cli, capfd):
    (run / "0001.json").write_bytes((run / "0001.json").read_bytes()[:200])
    with pytest.warns(tracing.SetWarning, match="0001.json is cut off"):
        assert length(run) == 8 / 3
    shown = cli("show", run, "--json")
    assert (shown["traces"], shown["skipped"][0]["file"]) == (3, str(run / "0001.json"))
    assert "0001.json" in cli("whatif", run, "--json")["warnings"][0]
    report = cli("doctor", run)
    assert "damaged-trace" in report and "No warnings" not in report
    with pytest.warns(tracing.SetWarning):
        assert "0001.json" in page_data(run)["set"]["summary"][0]["lines"][0]
    assert "is cut off" in cli("show", run / "0001.json", status=2)


def test_two_runs_stay_paired_around_a_damaged_trace(run, cli, tmp_path):
    for path in run.iterdir():
        tracing.load(path).save(tmp_path / "copy" / path.name)
    (run / "0001.json").write_text("")
    result = cli("compare", run, tmp_path / "copy", "--json")
    assert (result["paired"], result["difference"], len(result["warnings"])) == (True, 0, 2)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"drafter": RUN["drafter"] | {"name": "other"}}, "drafter name (drafter, other)"),
        ({"sampling": {"temperature": 1, "max_new_tokens": 99}}, "temperature (0.0, 1.0)"),
        ({"sampling": RUN["sampling"] | {"stop": ["12"]}}, "stop (none, “12”)"),
        ({"dtype": "bfloat16"}, "dtype (bfloat16, float32)"),
        ({"seed": 5, "sampling": {"max_new_tokens": 99}}, None),
    ],
)
def test_pooling_unlike_runs_gives_a_warning(change, named):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        summary = tracing.summarize([trace(lengths([1])), trace(lengths([2]), **change)])
    assert [str(warning.message) for warning in caught] == summary.warnings
    assert [named in text for text in summary.warnings] == ([True] if named else [])


def test_an_export_finds_each_steps_outcome_once(monkeypatch):
    calls, real = [], reduce.outcomes
    for module in (reduce, view):
        monkeypatch.setattr(module, "outcomes", lambda *given: calls.append(1) or real(*given))
    tracing.to_html(example("arithmetic"))
    assert len(calls) == 1


def test_one_page_gives_one_figure_for_the_selectors_gain():
    made = example("arithmetic").model_copy(deep=True)
    made.run.drafter.hash = "0" * 64  # so that no lattices are kept, and what-if only estimates
    data = page_data(made)
    gain = data["traces"]["0"]["head"]["selectorGain"]
    paths = next(block for block in data["whatif"] if block.get("title") == "Another path")
    rows = {row[0]: row[-2:] for row in paths["rows"]}  # tokens a step, and the change
    (evidence,) = tracing.doctor(made).query("code == 'selector-gain'").evidence
    on, off = rows["greedy walk"][0], rows["selector off"][0]
    assert f"{gain:.2f}" == f"{on - off:.2f}"
    assert rows["selector off"][1].startswith(f"{off - on:+.2f}")
    assert re.findall(r"\d\.\d\d", evidence) == [f"{on:.2f}", f"{off:.2f}"]


def test_a_sets_page_holds_all_its_charts_and_a_named_few_of_its_traces():
    traces = [trace(lengths([7] * n + [0] * (40 - n))) for n in range(40)]
    data = page_data(traces)
    *_, named, everything = data["set"]["summary"]
    assert (
        len(data["traces"]) == selection.MOST_TRACES and {"0", "19", "39"} <= data["traces"].keys()
    )
    assert sorted(row[0] - 1 for row in named["rows"]) == sorted(map(int, data["traces"]))
    chart = next(x for x in data["set"]["acceptance"] if x.get("title") == "Tokens per step")
    assert (len(everything["rows"]), sum(chart["figure"]["data"][0]["y"])) == (40, 1600)

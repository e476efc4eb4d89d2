"""Counters are read as a stream: figures stay exact, and memory stays flat."""

import gzip
import json
import random
from dataclasses import asdict
from itertools import islice

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import tracing
from dflash2 import UserError
from tests import builders
from tests.capped import run_code, run_command
from tests.conftest import slow_but
from tests.counters import long_files
from tests.counters.long_files import CHATTER, KINDS, counts, requests, survived, text_of
from tests.request.test_logs_as_prompts import VALUES
from tracing.counters import json_document, llama_log, pooling, scan
from tracing.counters.files import counters_in, read_counters
from tracing.counters.readings import CounterFile
from tracing.features.servers import summarize_counters
from tracing.format import disk
from tracing.format.trace import dumps

SAVINGS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode(), 1),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: ("\ufeff" + text).encode("utf-32-be"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "truncated": lambda text: bytes(300_001) + text.encode(),
    "truncated utf-16": lambda text: bytes(4098) + text.encode("utf-16-le"),
    "truncated gzip": lambda text: gzip.compress(bytes(1 << 18) + text.encode(), 1),
}
MIB = 1 << 20


def written(tmp_path, data):
    path = tmp_path / "server.log"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def first(count, seed=0, **options):
    return list(islice(requests(seed, **options), count))


def assert_exact(summary, kind, some_requests):
    histogram = some_requests[-1].histogram_so_far
    steps, drafted, accepted = counts(histogram)
    assert summary["readings"] == summary["trend"][-1]["number"] == len(some_requests)
    assert summary["acceptance_length"] == pytest.approx(1 + accepted / steps, rel=1e-12)
    if kind is not long_files.sglang:
        totals = (summary["steps"], summary["drafted"], summary["accepted"])
        assert totals == (steps, drafted, accepted)
        survival = [count / steps for count in survived(histogram)]
        assert summary["survival"] == pytest.approx(survival, rel=1e-12)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", KINDS)
def test_totals_are_exact_wherever_the_pieces_end(kind, saving, tmp_path, monkeypatch):
    rng = random.Random(kind.__name__ + saving)
    monkeypatch.setattr(disk, "_CHUNK_BYTES", rng.randrange(300, 2000))
    monkeypatch.setattr(pooling, "MOST_READINGS", rng.randrange(1, 40))
    monkeypatch.setattr(llama_log, "_MOST_OPEN_TASKS", 8)
    some = first(rng.randrange(100, 400), rng.random())
    text = text_of(kind, some, between=CHATTER + "😀 50%|██  |\r")
    summary = tracing.engine_counters(written(tmp_path, SAVINGS[saving](text)))
    assert_exact(asdict(summary), kind, some)
    assert "from groups of" in summary.notes[-1]


@pytest.mark.parametrize("kind", KINDS)
def test_pooling_changes_only_the_grain_of_the_trend(kind, tmp_path, monkeypatch):
    path = written(tmp_path, text_of(kind, first(1500, falls_at=900)))
    apart = tracing.engine_counters(path)
    monkeypatch.setattr(pooling, "MOST_READINGS", 200)
    file = read_counters(path)
    pooled = summarize_counters(file)
    assert len(file.readings) == 188 and "groups of 8 " in pooled.notes[-1]
    assert pooled.notes[:-1] == apart.notes
    assert pooled.acceptance_rate == pytest.approx(apart.acceptance_rate)
    if apart.unit == "request":
        low, high = apart.acceptance_length_interval
        assert pooled.acceptance_length_interval == pytest.approx(
            (low, high), abs=(high - low) / 1000
        )
    for ours, theirs in zip(pooled.trend, apart.trend, strict=True):  # 8 readings a point in both
        assert asdict(ours) == pytest.approx(asdict(theirs))
    assert "acceptance-drop" in tracing.doctor(path).code.tolist()
    assert summarize_counters(CounterFile.model_validate_json(file.model_dump_json())) == pooled


def test_pools_keep_what_only_some_readings_have(tmp_path, monkeypatch):
    some = first(99)
    lines = [long_files.responses(request) for request in some + some]  # time goes back
    lines[::3] = [line.replace("histogram", "other") for line in lines[::3]]
    path = written(tmp_path, "".join(lines))
    apart = tracing.engine_counters(path)
    monkeypatch.setattr(pooling, "MOST_READINGS", 1)
    pooled = tracing.engine_counters(path)
    assert pooled.survival == apart.survival and pooled.trend[-1].seconds is None
    assert "There are figures by slot for only 132 of 198 requests." in pooled.notes


def test_pooled_requests_that_all_agree_have_no_interval(tmp_path, monkeypatch):
    monkeypatch.setattr(pooling, "MOST_READINGS", 4)
    request = long_files.Request(0, [1, 0, 3], [])
    path = written(tmp_path, long_files.responses(request) * 1001)
    assert tracing.engine_counters(path).acceptance_length_interval is None


def test_a_slow_request_outlasts_many_abandoned_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(llama_log, "_MOST_OPEN_TASKS", 4)
    step = "task {} | accepted 1/ 3 draft tokens\n"
    text = "".join(step.format(0) + step.format(task) for task in range(1, 21))
    text += "task 0 | draft acceptance = 0.3 (20 accepted / 60 generated)"
    summary = tracing.engine_counters(written(tmp_path, text))
    assert (summary.readings, summary.steps, summary.accepted) == (21, 40, 40)


@seed(0)
@settings(max_examples=200)
@given(VALUES, st.integers(1, 50), st.sampled_from([None, 2]), st.integers(0, 3))
def test_a_document_in_pieces_reads_as_it_does_whole(value, size, indent, cut):
    text = json.dumps(value, indent=indent)
    text = text[: len(text) - cut]
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    entries = json_document.entries(pieces, longest=MIB)
    try:
        whole = json.loads(text)
    except ValueError:
        with pytest.raises(json_document.NotADocument):
            list(entries)
    else:
        expected = whole if isinstance(whole, list) else [whole]
        assert json.dumps(list(entries)) == json.dumps(expected)


def test_what_is_too_long_to_read_is_told(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "LONGEST_ENTRY", 300_000)
    some = first(50)
    log = text_of(long_files.vllm, some)
    summary = tracing.engine_counters(written(tmp_path, log + "x" * MIB + "\n" + log))
    assert summary.readings == 100 and "300,000 characters are left out" in summary.notes[0]
    summary = tracing.engine_counters(written(tmp_path, log.replace("\n", " ")))
    assert "first 4,000 characters are left out" in summary.notes[0]
    entries = text_of(long_files.response_list, some)
    with pytest.raises(UserError, match="list of responses that is cut off"):
        read_counters(written(tmp_path, entries[:-30]))
    with pytest.raises(UserError, match="an entry of over 300,000 characters"):
        read_counters(written(tmp_path, entries[:-1] + f',"{"x" * MIB}"]'))


def test_a_hole_within_a_log_hides_no_line(tmp_path):
    some = first(3)
    path = written(tmp_path, text_of(long_files.vllm, some, between="\0" * 5001))
    assert_exact(asdict(tracing.engine_counters(path)), long_files.vllm, some)


@pytest.mark.parametrize("saving", ["plain", "utf-16", "gzip"])
def test_a_large_trace_is_known_wherever_its_mark_is(saving, tmp_path):
    fields = json.loads(dumps(builders.trace(builders.lengths([1, 2]))))
    text = json.dumps(dict(reversed(fields.items())))
    path = written(tmp_path, SAVINGS[saving]("{" + " " * 2 * MIB + text[1:]))
    assert counters_in(path) is None


def test_a_log_that_names_the_format_is_no_trace(tmp_path):
    path = written(tmp_path, "[pod/dflash2-trace-0] " + text_of(long_files.vllm, first(2)))
    assert tracing.engine_counters(path).readings == 2


def shown(path):
    run = run_command("show", path, "--json", mib=400, seconds=60)
    assert run.status == 0, run.err
    return json.loads(run.out), run.peak_mib


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_ten_times_a_dense_file_takes_little_more_memory(kind, tmp_path):
    peaks = []
    for count in (10_000, 100_000):
        some = first(count)
        summary, peak = shown(written(tmp_path, text_of(kind, some)))
        assert_exact(summary, kind, some)
        peaks.append(peak)
    assert peaks[1] < peaks[0] + 25  # at these sizes, the imports would hide growth in a ratio


@pytest.mark.parametrize("saving", slow_but("plain", ["plain", "gzip", "utf-16", "truncated"]))
def test_ten_times_a_sparse_log_takes_little_more_memory(saving, tmp_path):
    peaks = []
    for count in (40, 400):
        some = first(count)
        text = text_of(long_files.vllm, some, between=CHATTER * 1000) + "😀"
        summary, peak = shown(written(tmp_path, SAVINGS[saving](text)))
        assert_exact(summary, long_files.vllm, some)
        peaks.append(peak)
    assert peaks[1] <= 1.5 * peaks[0]


DOORS = """
import sys
from pathlib import Path

import tracing
from tracing.kinds.contents import contents_of

path = Path(sys.argv[1])
print(tracing.engine_counters(path).steps, len(tracing.doctor(path)), contents_of(path, True).kinds)
"""


@pytest.mark.slow
def test_no_door_holds_the_file(tmp_path):
    peaks = []
    for mib in (1, 40):
        path = bomb(tmp_path, long_files.vllm(first(1)[0]) + "😀\n", CHATTER, mib)
        peaks.append(run_code(DOORS, path, mib=800, seconds=60).peak_mib)
    assert peaks[1] < peaks[0] + 30


def bomb(tmp_path, start, repeated, mib):
    """A small gzip file that holds `start`, and then so many MiB of `repeated`."""
    member = gzip.compress((repeated * (MIB // len(repeated))).encode())
    return written(tmp_path, gzip.compress(start.encode()) + member * mib)


LINE = long_files.vllm(first(1)[0])
EXPANDING = {
    "one line": ("", "x", 200, "has a line of over 16,000,000 characters"),
    "one line of counters": ("😀", LINE.strip(), 200, "has a line of over 16,000,000 characters"),
    "one string": ('{"text": "', "x", 200, "has a line of over 16,000,000 characters"),
    "empty objects": ("[", "{},", 120, "is not a trace"),
    "empty objects after a response": (
        long_files.response_list(first(1)[0]),
        ",{}",
        120,
        "over 500,000 entries without counters",
    ),
    "nesting": ("", "[", 200, "is not a trace"),
    "no counters": ("", CHATTER, 200, "No counters of speculative decoding"),
    "requests": ("", json.dumps({"prompt": CHATTER}) + "\n", 200, "trace --prompts"),
    "blank lines": ("", "\n", 4000, "unzips to over 10,000,000 lines"),
    "counters": ("", LINE, 1000, "unzips to over 512 MiB"),
    "zeros": ("", "\0", 4000, "unzips to over 512 MiB"),
}


@pytest.mark.parametrize("name", slow_but("one line", EXPANDING))
def test_a_file_that_expands_is_refused_quickly(name, tmp_path):
    start, repeated, mib, reason = EXPANDING[name]
    run = run_command("show", bomb(tmp_path, start, repeated, mib), mib=250, seconds=20)
    assert run.status == 2 and reason in " ".join(run.err.split())


def test_a_dump_of_endless_series_is_refused(tmp_path):
    series = (f'vllm:spec_decode_num_drafts_total{{id="{number}"}} 1' for number in range(50_001))
    with pytest.raises(UserError, match="over 50,000 series"):
        read_counters(written(tmp_path, "\n".join(series)))


FRAGMENTS = [
    *("{", "}", "[", "]", ",", '"', "\n", "\r", " ", "\0", "😀", "9" * 50, "\x1b[", "\x1b(B"),
    *("SpecDecoding metrics: ", "Mean acceptance length: 2.00, ", "0.500, "),
    *("Accepted: 1 tokens, Drafted: 2 tokens, ", "Decode batch #running-req: 1 ", "accept len: "),
    *("task 1 | ", "accepted 1/999 draft tokens ", "draft acceptance = ", '"draft_n_accepted"'),
]


@pytest.mark.parametrize("case", slow_but(2, range(8)))
def test_any_repeated_text_is_read_or_refused_within_the_caps(case, tmp_path):
    rng = random.Random(case)
    start = rng.choice(["", "[", LINE])
    repeated = "".join(rng.choices(FRAGMENTS, k=rng.randint(1, 6))) * rng.choice([30, 300])
    path = bomb(tmp_path, start, repeated + rng.choice(["", "\n"]), 20)
    run = run_command("show", path, mib=250, seconds=30)
    assert run.status in (0, 2) and "Traceback" not in run.err
    assert "Tokens a step" in run.out or "server.log" in run.err


def test_a_file_without_counters_is_searched_once_until_it_changes(cli, tmp_path, monkeypatch):
    searched = []
    search = scan._scan
    monkeypatch.setattr(scan, "_scan", lambda path: searched.append(path) or search(path))
    monkeypatch.setattr(disk, "SETTLED_SECONDS", 0)
    log = tmp_path / "server.log"
    log.write_text(json.dumps({"prompt": "Hello"}) + "\n")
    assert "holds prompts" in cli("show", log, status=2)
    assert searched == [log]
    log.write_text(LINE)
    assert cli("show", log, "--json")["acceptance_length"] > 1

"""Files that expand get a right read or a clear refusal, under a cap on memory and time."""

import gzip
import json
import random
import zipfile

import pytest

from dflash2 import UserError
from tests import builders
from tests.capped import run_code
from tests.format import expanding
from tests.format.expanding import RESULTS, array, sample, with_json_at, write
from tracing.bundled.gallery import example
from tracing.format.trace import Message, dumps
from tracing.ui.site import (
    VISITOR_RUN_BYTES,
    VISITOR_UPLOAD_BYTES,
    VISITOR_UPLOAD_FILES,
    VISITOR_UPLOAD_MEMORY,
    Site,
)
from tracing.ui.stores import MemoryStore

TOO_MUCH_MEMORY = "MiB of memory once open"
AS_THE_OWNER = """
from pathlib import Path
from tests.format.expanding import read
print(json.dumps([read(Path(name)) for name in sys.argv[1:]]))
"""
AS_A_VISITOR = """
from pathlib import Path
from tests.format.expanding import visit
print(json.dumps([visit(sorted(Path(folder).iterdir())) for folder in sys.argv[1:]]))
"""


def outcomes(code, paths, mib, seconds):
    process = run_code(code, *paths, mib=mib, seconds=seconds)
    assert process.status == 0, process.err
    return json.loads(process.out)


def is_clear(refusal):
    return len(refusal) < 400 and "\n" not in refusal and ".json" in refusal


@pytest.fixture
def upload(tmp_path, monkeypatch):
    """Give a function that puts some files' contents where Gradio would, in a new folder."""
    uploads = tmp_path / "uploads"
    uploads.mkdir()
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(uploads))

    def put(*contents):
        folder = uploads / str(len(list(uploads.iterdir())))
        folder.mkdir()
        for number, data in enumerate(contents):
            write(folder / f"{number:03}.json.gz", data)
        return folder

    return put


@pytest.mark.slow
def test_120_mb_of_empty_objects_is_refused_wherever_it_lies(tmp_path):
    objects = array("{}", 40_000_000)
    paths = [write(tmp_path / "results.json", objects.encode())]
    paths.append(write(tmp_path / "bare.json.gz", objects.encode()))
    for name, document, place in (
        ("unknown", sample(), ["added"]),
        ("picks", sample(), ["steps", 0, "picks"]),
        ("results-arms", RESULTS, ["arms"]),
    ):
        paths.append(write(tmp_path / f"{name}.json.gz", with_json_at(document, place, objects)))
    refusals = outcomes(AS_THE_OWNER, paths, mib=700, seconds=30)
    for path, outcome in zip(paths, refusals, strict=True):
        if path.name == "bare.json.gz":  # it lacks a trace's mark, and so is never loaded
            assert "is not a trace" in outcome["refusal"]
        else:
            assert "mainly because of the number of values in its JSON" in outcome["refusal"]


@pytest.mark.slow
def test_faults_and_numbers_that_would_expand_do_not(tmp_path):
    wrong_entries = array("null", 2_000_000)
    wrong_values = json.dumps(dict.fromkeys(range(1_000_000)))
    timings = [RESULTS["micro"][0] | {"part": str(n), "batch": n} for n in range(20_000)]
    cases = [
        ("grid", sample(), ["steps", 0, "unary", 0], wrong_entries, "steps.0.unary.0.0: input"),
        ("stop", sample(), ["run", "sampling", "stop"], wrong_entries, "sampling.stop.0: input"),
        ("tokens", sample(), ["tokens"], wrong_values, "tokens.0: input"),
        ("results-arms", RESULTS, ["arms"], array("{}", 400_000), "arms.0.drafter: field required"),
        ("results-micro", RESULTS, ["micro"], json.dumps(timings), "at most 1000 items"),
    ]
    paths = [
        write(tmp_path / f"{name}.json", with_json_at(document, place, text))
        for name, document, place, text, _ in cases
    ]
    far_prompt = with_json_at(RESULTS, ["arms", 0, "requests", 0, "prompt"], str(2**31 - 1))
    paths.append(write(tmp_path / "results-far.json", far_prompt))
    *refused, opened = outcomes(AS_THE_OWNER, paths, mib=500, seconds=20)
    assert opened == {"count": 1}
    for outcome, (*_, message) in zip(refused, cases, strict=True):
        assert message in outcome["refusal"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "document", "count"),
    [("trace", sample(), len(sample()["steps"])), ("results", RESULTS, 1)],
)
def test_a_file_swollen_at_any_place_is_read_or_refused(name, document, count, tmp_path):
    rng = random.Random(24)
    places = expanding.places_in(document)
    paths = []
    for number, place in enumerate(rng.sample(places, 30)):
        data = expanding.swollen(document, place, rng, size=rng.choice([1, 1, 1, 4]) << 20)
        paths.append(write(tmp_path / f"{name}-{number}.json.gz", data))
    results = outcomes(AS_THE_OWNER, paths, mib=700, seconds=60)
    assert {outcome["count"] for outcome in results if "count" in outcome} == {count}
    refusals = [outcome["refusal"] for outcome in results if "refusal" in outcome]
    assert refusals and all(map(is_clear, refusals))


@pytest.mark.slow
def test_a_visitors_upload_is_shown_in_proportion_or_refused(upload):
    rng = random.Random(24)
    too_large = [
        upload(expanding.spelled("output", 128_000, "a" * 4096)),
        upload(with_json_at(sample(), ["prompt", "tools"], array("{}", 2_000_000))),
        upload(expanding.many("drafts", 3_000_000)),
        upload(expanding.many("prompt tokens", 1_500_000)),
        upload(expanding.with_long_names(1_000_000, 10_000)),
        upload(*[expanding.spelled("prompt", 4000, "a" * 4096)] * 20),
    ]
    seeded = []
    for place in expanding.PLACES_OF_A_TOKEN:
        spelling = rng.choice("a \x01") * rng.choice([16, 256, 4096])
        seeded.append(upload(expanding.spelled(place, 1 << rng.randint(9, 15), spelling)))
    tags = [json.dumps({f"{file}-{tag}": "" for tag in range(2000)}) for file in range(10)]
    seeded.append(upload(*(with_json_at(sample(), ["prompt", "tags"], text) for text in tags)))
    for place in rng.sample(expanding.places_in(sample()), 12):
        seeded.append(upload(expanding.swollen(sample(), place, rng, size=1 << 20)))

    results = outcomes(AS_A_VISITOR, too_large + seeded, mib=700, seconds=90)
    for outcome in results[: len(too_large)]:
        assert f"{VISITOR_UPLOAD_MEMORY >> 20} MiB" in outcome["refusal"]
    assert [outcome for outcome in results if "failure" in outcome] == []
    seeded_results = results[len(too_large) :]
    replies = [outcome["reply"] for outcome in seeded_results if "refusal" not in outcome]
    assert len(replies) >= 5
    assert max(replies) < VISITOR_UPLOAD_MEMORY / 3
    assert all(is_clear(outcome["refusal"]) for outcome in seeded_results if "refusal" in outcome)


def add(store, folder):
    return store.find(store.add_files(sorted(folder.iterdir())))


@pytest.fixture
def store():
    return MemoryStore(Site(password="secret"))


def test_the_files_of_an_upload_share_its_limit_in_any_parts(store, upload):
    large = dumps(example("plain")).ljust(VISITOR_UPLOAD_BYTES * 3 // 4)
    small = dumps(example("plain"))
    opened = store.open(add(store, upload(large, small, small)))
    assert (len(opened), opened.skipped) == (3, [])
    with pytest.raises(UserError, match="Together those files are over the limit of 8 MiB, unz"):
        add(store, upload(large, large))


def test_a_file_that_is_too_large_alone_is_skipped_with_its_reason(store, upload):
    too_long = b" " * (VISITOR_UPLOAD_BYTES + 1)
    too_many_values = array("{}", 1_000_000).encode()
    opened = store.open(add(store, upload(too_long, too_many_values, dumps(example("plain")))))
    assert len(opened) == 1
    assert "over the limit of 8 MiB, unzipped" in opened.skipped[0].problem
    assert TOO_MUCH_MEMORY in opened.skipped[1].problem


def test_an_upload_has_a_limit_on_its_files(store, upload):
    with pytest.raises(UserError, match="101 files, and a visitor may open 100"):
        add(store, upload(*[b"{}"] * (VISITOR_UPLOAD_FILES + 1)))


def test_a_zip_is_refused_without_being_unpacked(store, tmp_path):
    with zipfile.ZipFile(tmp_path / "many.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(1000):
            archive.writestr(f"{number}.json", b"{}")
    with pytest.raises(UserError, match="looks like application/zip"):
        store.add_files([tmp_path / "many.zip"])


def test_gzip_within_gzip_is_unzipped_only_once(store, upload):
    with pytest.raises(UserError, match="looks like application/gzip"):
        add(store, upload(gzip.compress(b" " * (2 * VISITOR_UPLOAD_BYTES))))


def test_the_settings_that_stay_unzipped_count_toward_a_visitors_runs(store, upload):
    def with_system_prompt(length):
        trace = builders.trace(builders.lengths([1]))
        trace.prompt.messages = [Message(role="system", content="a" * length)]
        return upload(dumps(trace))

    runs = [add(store, with_system_prompt(VISITOR_RUN_BYTES // 5)) for _ in range(4)]
    with pytest.raises(UserError, match="too large to keep here"):
        add(store, with_system_prompt(VISITOR_RUN_BYTES * 3 // 4))
    assert store.saved() == [runs[3], runs[2]]


def test_an_open_run_weighs_what_it_spells(store, upload):
    run = add(store, upload(expanding.spelled("prompt", 1000, "a" * 4096)))
    assert store.weight(run) > 1000 * 4096

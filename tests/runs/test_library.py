"""The library of runs."""

import shutil
import subprocess
import sys

import pytest

import tracing
from dflash2 import UserError
from tracing.bundled.gallery import example
from tracing.runs import library
from tracing.runs.folder import locked, write_header
from tracing.runs.tables import cache


def test_runs_are_listed_newest_first_without_opening_a_trace(cli):
    for name in ("dflash", "dspark"):
        library.save(example(name), f"With\n{name}").write_text("not a trace")
    listed = cli("runs", "--json")["runs"]
    assert [(run["name"], run["drafter"], run["traces"]) for run in listed] == [
        ("With dspark", "demo-dspark", 1),
        ("With dflash", "demo-dflash", 1),
    ]
    assert tracing.list_runs().id.tolist() == [run["id"] for run in listed]
    assert listed[0]["id"] in cli("runs")


def test_an_id_survives_a_rename_and_stands_for_its_folder(cli):
    folder = library.save(example("arithmetic"), "Pencils").parent
    (run_id,) = tracing.list_runs().id
    folder.rename(folder.with_name("renamed"))
    assert cli("show", run_id, "--json")["steps"] == len(example("arithmetic").steps)
    assert cli("compare", run_id, "example-arithmetic", "--json")["paired"]
    shutil.copytree(folder.with_name("renamed"), folder.with_name("the copy"))
    assert len(set(tracing.list_runs().id)) == 2


def test_a_folder_of_runs(run, tmp_path, cli):
    for name in ("a", "b"):
        shutil.copytree(run, tmp_path / "all" / name)
    write_header(tmp_path / "all" / "a", {})
    (tmp_path / "all" / "notes").mkdir()
    listed = cli("runs", tmp_path / "all", "--json")["runs"]
    assert sorted((row["name"], row["traces"]) for row in listed) == [("a", 4), ("b", 4)]
    assert tracing.summarize(tmp_path / "all").traces == 8
    assert "holds no run" in cli("runs", tmp_path / "all" / "notes")
    assert "cannot be read" in cli("runs", tmp_path / "absent", status=2)


def test_uploads_are_one_run_however_often_they_come(run):
    files = sorted(run.iterdir())
    assert library.add_files(files) == library.add_files(files) != library.add_files(files[:2])
    (run / "empty.json").touch()
    with pytest.raises(UserError, match=r"empty\.json is empty"):
        library.add_files([run / "empty.json"])
    assert tracing.list_runs().traces.tolist() == [2, 4]


def test_deleting_a_run_takes_its_cached_text_too_and_spares_other_folders(run):
    tracing.summarize(library.add_files(sorted(run.iterdir())))
    assert list(cache.folder().iterdir())
    library.delete(*library.saved_runs())
    assert not library.saved_runs() and not list(cache.folder().iterdir())
    with pytest.raises(UserError, match="left alone"):
        library.delete(*library.runs_in(run))


WRITER = """
import sys, time
from pathlib import Path
from dflash2 import UserError
from tracing.runs.folder import locked
folder, turns = Path(sys.argv[1]), 0
sys.stdin.readline()
while turns < 150:
    try:
        with locked(folder):
            (folder / "inside").touch(exist_ok=False)
            time.sleep(0.0005)
            (folder / "inside").unlink()
            turns += 1
    except UserError:
        pass
"""


def test_writers_that_race_for_a_folder_are_never_in_it_together(run):
    command = [sys.executable, "-c", WRITER, run]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE) for _ in range(3)]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 3


def test_a_run_that_is_being_written_is_not_deleted():
    folder = library.save(example("arithmetic"), "Pencils").parent
    with locked(folder), pytest.raises(UserError, match="Another job is writing"):
        library.delete(*library.saved_runs())
    assert len(library.saved_runs()) == 1

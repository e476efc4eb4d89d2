"""A message names a trace by its file."""

from tests.builders import lengths, trace
from tracing.runs.tables.trace_set import open_set
from tracing.runs.trace_names import trace_name, trace_names


def saved(folder, *names):
    return [trace(lengths([1, 2])).save(folder / name) for name in names]


def test_a_trace_is_named_by_its_file_although_an_earlier_one_is_damaged(tmp_path):
    saved(tmp_path, "0000.json", "0002.json")
    (tmp_path / "0001.json").write_text('{"format": "dflash2-trace", "vers')
    assert trace_name(open_set(tmp_path), 1) == "0002.json"


def test_files_of_one_name_get_the_folders_that_tell_them_apart(tmp_path):
    names = ["a/run/0.json", "b/run/0.json", "c/0.json", "c/1.json"]
    paths = saved(tmp_path, *names)
    assert trace_names(open_set(paths)) == [*names[:3], "1.json"]


def test_a_trace_with_no_file_is_named_by_its_place(tmp_path):
    names = trace_names(open_set([*saved(tmp_path, "0.json"), *[trace(lengths([1]))] * 21]))
    assert names[:4] == ["0.json", "the 2nd trace", "the 3rd trace", "the 4th trace"]
    assert (names[10], names[20]) == ("the 11th trace", "the 21st trace")

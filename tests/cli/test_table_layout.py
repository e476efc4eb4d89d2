"""Tables in a narrow terminal."""

from pathlib import Path

import pytest

from tracing.cli.console import print_tables
from tracing.features.bench.bench_report import bench_report
from tracing.format.results import load_results
from tracing.report.blocks import table

BENCHMARK = Path(__file__).parents[1] / "released/510316f/files/whole-bench/results.json"


@pytest.fixture
def printed(monkeypatch, capsys):
    def print_at(width, blocks):
        monkeypatch.setenv("COLUMNS", str(width))
        print_tables(blocks)
        return capsys.readouterr().out

    return print_at


def words_of(text):
    return {word for word in text.split() if "─" not in word}


@pytest.mark.parametrize("width", [60, 72, 80, 100])
def test_a_narrow_terminal_cuts_no_word_and_no_number(printed, width):
    report = bench_report(load_results(BENCHMARK))
    narrow = printed(width, report)
    assert words_of(narrow) == words_of(printed(1000, report))
    assert max(map(len, narrow.splitlines())) <= width


def test_a_table_that_is_too_wide_repeats_its_first_column_in_each_part(printed):
    wide = table("Phases", "", ("Drafter", "Backbone", "Convolution"), [("demo", 8.14, 1.5)])
    rows = [line.split() for line in printed(25, [wide]).splitlines() if "demo" in line]
    assert rows == [["demo", "8.14"], ["demo", "1.50"]]


def test_a_sentence_wraps_before_a_long_heading_does(printed):
    row = ("one two three four five six", 1)
    lines = printed(25, [table("Title", "", ("Text", "Convolution"), [row])]).splitlines()
    assert lines[2].split() == ["Text", "Convolution"]
    assert lines[4].split() == ["one", "two", "1"]


def test_a_text_with_no_spaces_is_cut_but_kept_whole(printed):
    output = printed(40, [table("Title", "", ("Prompt", "Steps"), [("語" * 100, 1234)])])
    assert output.count("語") == 100
    assert output.count("1234") == 1

"""Where the steps go: segments in Python, in `show`, in the tables and in the reports."""

import csv

import pandas as pd
import pytest

import tracing
from tests.builders import lengths, step, trace
from tests.runs.test_answer_parts import as_an_earlier_release_redacted
from tracing.features.viewer.segments_report import segment_tables
from tracing.runs.tables.trace_set import open_set
from tracing.stats.pooling import MOST_GROUPS, MOST_TAGS
from tracing.stats.segments import costliest, segments


def tagged(made, number, tags):
    """The trace as the answer to a prompt of its own."""
    changes = {"text": f"prompt {number}", "tags": tags, "token_ids": [100 + number]}
    tokens = made.tokens | {100 + number: made.tokens[0]}
    return made.model_copy(
        update={"prompt": made.prompt.model_copy(update=changes), "tokens": tokens}
    )


def workload(*prompts):
    """A trace for each pair of tags and accepted drafts by step."""
    return [
        tagged(trace(lengths(counts), slots=7), number, tags)
        for number, (tags, counts) in enumerate(prompts)
    ]


def languages():
    return workload(
        ({"language": "en"}, [3] * 10),
        ({"language": "de"}, [0] * 20),
        ({"language": "en"}, [2] * 10),
        ({"language": "de"}, [0, 1] * 10),
    )


def prose_then_code():
    """30 steps of prose that give one token each, and 30 of code that give four."""
    steps = [*lengths([0] * 29), step([1], 0, 3), *lengths([3] * 30)]
    return trace(steps, spell={3: ":\n```\n"})


def test_a_segment_has_its_share_its_length_and_its_steps():
    traces = open_set(languages())
    english, german, text = segments(traces)
    assert (german.by, german.tag, german.value) == ("tag", "language", "de")
    assert german.name == "the prompts with language “de”"
    assert (german.prompts, german.steps, german.tokens) == (2, 40, 50)
    assert (german.acceptance_length, english.acceptance_length) == (1.25, 3.5)
    assert german.share_of_steps == pytest.approx(2 / 3)
    assert german.extra_steps == pytest.approx(40 - 50 / 3.5)
    assert german.trace_numbers(traces) == [1, 3]
    assert german.where(traces).tolist() == [[t, s] for t in (1, 3) for s in range(20)]
    assert (text.value, text.share_of_steps, text.extra_steps) == ("other text", 1, None)
    assert costliest(traces) == german


def test_a_tags_figures_are_the_scoreboards():
    prompts = [({"half": str(n % 2)}, [n % 3, 2, n % 4] * (2 + n % 5)) for n in range(16)]
    traces = workload(*prompts)
    scored = tracing.scoreboard(traces)["tags"]
    segments = [segment for segment in tracing.summarize(traces).segments if segment.by == "tag"]
    assert [segment.value for segment in segments] == scored.value.tolist() == ["0", "1"]
    assert [segment.acceptance_length for segment in segments] == scored.acceptance_length.tolist()
    for segment, interval in zip(segments, scored.interval, strict=True):
        assert interval is not None and segment.acceptance_length_interval == interval


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ([0] * 4, [3] * 20),  # a handful of steps
        ([0] * 20, [3] * 4),  # and a handful to hold them against
        ([3, 3, 3, 2] * 50, [3] * 200),  # a small gap
        ([0, 0, 0, 0, 7] * 2, [0, 0, 0, 4, 7] * 2),  # a gap that chance could make
        ([0] * 10, [3] * 400),  # too small a part of the whole
    ],
)
def test_no_segment_is_costliest_unless_it_stands_out(worse, better):
    prompts = [({"kind": "a"}, worse), ({"kind": "b"}, better)] * 2
    assert costliest(open_set(workload(*prompts))) is None


def test_other_text_is_costliest_only_if_no_named_segment_stands_out():
    mixed = prose_then_code()
    assert costliest(open_set(mixed)).name == "other text"
    traces = [tagged(mixed, number, {"task": "edit"}) for number in (0, 1)]
    traces += [tagged(trace(lengths([0] * 20)), number, {"task": "chat"}) for number in (2, 3)]
    opened = open_set(traces)
    most_extra = max(segments(opened), key=lambda segment: segment.extra_steps)
    assert (most_extra.value, costliest(opened).value) == ("other text", "chat")


def test_ids_make_no_segments_and_prompts_that_lack_a_tag_make_one():
    traces = workload(
        ({"id": "1", "team": "a"}, [1]),
        ({"id": "2", "team": "a"}, [2]),
        ({"id": "3"}, [3]),
        ({"id": "4", "team": "unanswered"}, []),
    )
    names = [segment.name for segment in tracing.summarize(traces).segments]
    assert names == ["the prompts with team “a”", "the prompts with no team", "other text"]
    assert tracing.steps(traces).team.tolist() == ["a", "a", pd.NA]
    assert tracing.summarize(traces[3]).segments == []
    assert tracing.breakdown(traces[3])["segments"].empty


def test_a_tag_called_part_is_kept_apart_from_the_parts():
    tags = [{"part": value, "tag_part": "own"} for value in ("other text", "other text", "code")]
    traces = workload(*((prompt_tags, [1]) for prompt_tags in tags))
    segments = tracing.breakdown(traces)["segments"]
    assert segments[["by", "value", "steps"]].values.tolist() == [
        ["tag", "other text", 2],
        ["tag", "code", 1],
        ["part", "other text", 3],
    ]
    assert segments["where"][1] == [(2, 0)]
    last = tracing.steps(traces).iloc[-1]
    assert (last.part, last.tag_part, last.tag_tag_part) == ("other text", "own", "code")


@pytest.mark.slow
def test_thousands_of_tags_are_bounded(cli, tmp_path):
    prompts = []
    for number in range(60):
        tags = {f"tag {n}": str(number // 2) for n in range(1000)}
        prompts.append((tags | {"half": str(number % 2)}, [1]))
    traces = workload(*prompts)
    assert len(tracing.summarize(traces).segments) == 2 + (MOST_TAGS - 1) * MOST_GROUPS + 1
    columns = tracing.steps(traces).columns.tolist()
    assert columns[-MOST_TAGS - 1 : -MOST_TAGS + 1] == ["part", "half"]
    printed = cli("show", saved(traces, tmp_path))
    assert "half “0”" in printed and "tag 0" not in printed
    assert "--breakdown prints more tags" in " ".join(printed.split())


def test_what_redaction_has_made_unknown_is_never_costliest():
    traces = open_set([as_an_earlier_release_redacted(languages()[1]), *languages()[::2]])
    parts = [segment for segment in segments(traces) if segment.by == "part"]
    assert [(part.value, part.steps) for part in parts] == [("other text", 20), ("unknown", 20)]
    assert costliest(traces) is None
    assert "its parts are unknown" in segment_tables(traces)[-1]["note"]


def saved(traces, folder):
    (folder / "set").mkdir()
    for number, made in enumerate(traces):
        made.save(folder / "set" / f"{number:04}.json")
    return folder / "set"


def test_show_prints_segments_only_if_there_are_several(cli, tmp_path):
    folder = saved(languages(), tmp_path)
    printed = " ".join(cli("show", folder).split())
    assert "Costliest: the prompts with language “de”." in printed
    assert "26 steps fewer" in printed and "language “de” 2 40 67% 1.25" in printed
    assert "Where the steps go" not in cli("show", folder / "0000.json")
    assert "Other text" in cli("show", folder / "0000.json", "--breakdown")
    printed = " ".join(cli("show", prose_then_code().save(tmp_path / "one.json")).split())
    assert "Code 30 50% 4.00 Other text 30 50% 1.00" in printed
    german = cli("show", folder, "--json")["segments"][1]
    assert german.items() >= {"value": "de", "steps": 40, "acceptance_length": 1.25}.items()


def test_a_tags_text_stays_text_in_a_terminal_and_a_spreadsheet(cli, tmp_path):
    formula = "=1+1 [red]\x1b[2J"
    traces = workload(*[({"@name": formula}, [1])] * 2, ({}, [2]))
    printed = cli("show", saved(traces, tmp_path))
    assert "[red]\\x1b[2J" in printed and "\x1b" not in printed
    with tracing.export(traces, tmp_path / "steps.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["'@name"] for row in rows] == [f"'{formula}", f"'{formula}", ""]


@pytest.mark.parametrize(("ending", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_a_table_has_a_tag_that_only_its_last_trace_has(ending, read, tmp_path):
    traces = workload(*[({}, [1])] * 40, ({"late": "yes"}, [1]))
    table = read(tracing.export(traces, tmp_path / f"steps.{ending}"))
    assert table.late.dropna().to_dict() == {40: "yes"}
    assert set(table.part) == {"other text"}


def test_a_row_leads_only_to_traces_that_the_page_holds():
    (by_tag,) = segment_tables(open_set(languages()), reachable=[3])
    assert by_tag["traces"] == [[], [3]]
    assert "holds none of its traces" in by_tag["note"]

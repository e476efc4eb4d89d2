"""What the comparison says, on made-up runs whose figures are known."""

import pytest

from tests.builders import lengths, step, trace
from tracing.features.compare import Scoreboard
from tracing.features.compare.charts import scoreboard_charts
from tracing.features.compare.paths_report import divergence_text
from tracing.features.compare.ranking import ranking_verdict
from tracing.features.compare.scoreboard_report import runs_table
from tracing.runs.tables.trace_set import open_set


def answer(number, steps, method="dflash", language="en", **run):
    made = trace(steps, prompt=(100 + number,), method=method, **run)
    made.prompt.text = f"prompt {number}"
    made.prompt.tags = {"language": language}
    return made


def run_of(*accepted_by_prompt, **options):
    """A run with a prompt for each list, which has the drafts that each step accepts."""
    return open_set(
        [
            answer(number, lengths(accepted), **options)
            for number, accepted in enumerate(accepted_by_prompt)
        ]
    )


def board_of(*runs):
    return Scoreboard(runs, [f"run {place}" for place in range(len(runs))])


def said(*runs):
    verdict = ranking_verdict(board_of(*runs))
    return verdict["kind"], verdict["lead"], verdict["text"]


def test_runs_that_tie_are_called_level():
    assert said(run_of([1, 3]), run_of([2, 2])) == (
        "no clear lead",
        "A and B are level, at 3.00 tokens a step.",
        "",
    )


def test_a_tie_within_the_shown_decimals_is_level_too():
    _, lead, _ = said(run_of([2] * 300 + [3]), run_of([2] * 301))
    assert lead == "A and B are level, at 3.00 tokens a step."


def test_a_tie_for_the_first_place_names_no_winner():
    assert said(run_of([1, 3]), run_of([2, 2]), run_of([0, 1])) == (
        "no interval",
        "No clear winner: A gives 3.00 tokens a step, B gives 3.00 and C gives 1.50.",
        "Those gaps may be chance: it takes more prompts to tell.",
    )


def test_a_run_that_is_clearly_behind_a_tie_is_named_with_its_method():
    good = [[4, 5 + number % 2, 3] for number in range(8)]
    poor = [[0, 1, number % 3 // 2] for number in range(8)]
    _, lead, text = said(run_of(*good), run_of(*good, method="dspark"), run_of(*poor))
    assert lead == "A (DFlash) and B (DSpark) are level, at 5.17 tokens a step."
    assert text == "C (DFlash) is clearly behind both, at 1.42."


def test_a_clear_lead_is_given_with_its_interval():
    poor = run_of(*([0, 1, number % 2] for number in range(8)))
    good = run_of(*([4, 5, number % 3] for number in range(8)))
    low, high = board_of(poor, good).scores[1].difference_interval
    kind, lead, text = said(poor, good)
    assert kind == "most tokens a step"
    assert lead == "B gives more tokens a step: 4.29, against 1.50 for A."
    assert (
        f"lead of 2.79 is unlikely to be chance: the 95% interval is {low:.2f} to {high:.2f}"
        in text
    )


def test_a_fall_on_one_tag_is_named_only_if_the_whole_hides_it():
    def run_with(japanese, english):
        traces = []
        for number in range(12):
            language, accepted = ("ja", japanese) if number < 6 else ("en", english)
            steps = lengths([accepted, accepted, accepted + number % 2])
            traces.append(answer(number, steps, language=language))
        return open_set(traces)

    assert "On language “ja”, B is clearly below A." in said(run_with(3, 3), run_with(1, 6))[2]
    assert "language" not in said(run_with(3, 3), run_with(1, 1))[2]


def test_the_table_of_runs_has_a_column_only_for_what_differs():
    block = runs_table(board_of(run_of([1]), run_of([1], method="dspark")))
    assert [row[2] for row in block["rows"]] == ["DFlash", "DSpark"]
    assert "greedy" in block["note"]
    assert "What differs" not in runs_table(board_of(run_of([1]), run_of([2])))["columns"]


def test_the_charts_show_the_figures_of_the_tables():
    first = open_set(
        [answer(n, lengths([n, 1]), language="<b>ja" if n < 2 else "en") for n in range(4)]
    )
    by_tag, step_lengths = scoreboard_charts(board_of(first, first))
    assert by_tag["figure"]["layout"]["xaxis"]["ticktext"] == ["&lt;b&gt;ja", "en"]
    assert by_tag["figure"]["data"][1]["y"] == [1.75, 2.75]
    shares = step_lengths["figure"]["data"][0]
    assert dict(zip(shares["x"], shares["y"], strict=True)) == {
        1: 1 / 8,
        2: 5 / 8,
        3: 1 / 8,
        4: 1 / 8,
    }


@pytest.mark.parametrize(
    ("in_a", "in_b", "named"),
    [
        (range(5), range(5), "(the 4th trace in both)"),
        (range(5), [3], "(the 4th trace in A)"),
        ([3], range(5), "(the 4th trace in B)"),
        (range(5), [4, 3], "(the 4th trace in A and the 2nd trace in B)"),
    ],
)
def test_a_caption_names_the_trace_by_its_place_in_each_run(in_a, in_b, named):
    def run_with(numbers, draft_of_fourth):
        return open_set(
            [answer(n, [step([draft_of_fourth if n == 3 else 9], 0, 3)]) for n in numbers]
        )

    board = board_of(run_with(in_a, 7), run_with(in_b, 8))
    (divergence,) = board.pair.divergences
    assert f"the answer to “prompt 3” {named}: A drafted" in divergence_text(divergence, board)

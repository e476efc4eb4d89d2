"""The scoreboard's charts, in which each run has a colour."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from tracing.features.compare.ranking import run_labels
from tracing.features.compare.scoreboard import Scoreboard, letter
from tracing.report.blocks import (
    Block,
    Series,
    as_estimate,
    axis,
    bars,
    bars_across,
    chart,
    with_caveat,
)
from tracing.report.palette import COLOURS
from tracing.report.plot_text import literal
from tracing.stats.headline import has_estimate
from tracing.stats.real_steps import real_steps
from tracing.stats.segments import on_one_line
from tracing.stats.summary import histogram

_RUN_COLOURS = [COLOURS[name] for name in ("accepted", "wanted", "bonus", "other", "sky", "grey")]
_MOST_VALUES = 8  # of a tag, in its chart
_MOST_LABELLED_BARS = 12
_LABEL_CHARACTERS = 16
_MOST_TICKS = 16
_LAYOUT: dict[str, Any] = {
    "height": 190,
    # The legend may take the whole width, so that it has few lines on a phone.
    "legend": {
        "orientation": "h",
        "xref": "container",
        "yref": "container",
        "x": 0,
        "y": 1,
        "yanchor": "top",
    },
}


def scoreboard_charts(board: Scoreboard) -> list[Block]:
    """The charts that fill one row. There are none if the runs outnumber the colours."""
    if len(board.runs) > len(_RUN_COLOURS):
        return []
    if board.groups:
        charts = [block | {"half": True} for block in (_by_first_tag(board), _step_lengths(board))]
    else:
        charts = [_step_lengths(board) | {"wide": True}]
    # A saved chart has no table of runs beside it, to say what its letters stand for.
    runs = " ".join(
        f"{letter(run)} is “{name}”." for run, name in enumerate(board.names) if name != letter(run)
    )
    return [block | {"paper": with_caveat(block, runs)["paper"]} for block in charts]


def lengths_chart(lengths: Sequence[tuple[str, float]]) -> Block:
    """A bar for each run's tokens a step, by the run's name."""
    note = "With no drafter it is 1. A small gap may be chance."
    return bars_across("runs", "Tokens a step in each run", note, lengths, axis("tokens a step"))


def runs_chart(board: Scoreboard) -> Block:
    """The `lengths_chart` of a scoreboard's runs. An estimate's label says that it is one."""
    lengths = []
    for name, side, score in zip(board.names, board.sides, board.scores, strict=True):
        if score.acceptance_length is not None:
            label = f"{name} (estimate)" if has_estimate(side) else name
            lengths.append((label, score.acceptance_length))
    return lengths_chart(lengths)


def _by_first_tag(board: Scoreboard) -> Block:
    """Each run's tokens a step, for the commonest values of the tag that has the fewest."""
    tag = board.groups[0].tag
    of_tag = [group for group in board.groups if group.tag == tag]
    groups = of_tag[:_MOST_VALUES]
    series = []
    for run in range(len(board.runs)):
        scores = [group.scores[run] for group in groups]
        lengths = [score.acceptance_length if score else None for score in scores]
        style: dict[str, Any] = {"hovertemplate": "%{y:.2f} tokens a step"}
        if len(groups) * len(board.runs) <= _MOST_LABELLED_BARS:
            style |= {
                "texttemplate": "%{y:.2f}",
                "textposition": "outside",
                "textfont": {"size": 10},
            }
        series.append(_bars_of(board, run, range(len(groups)), lengths, cliponaxis=False, **style))
    # The bars stand at numbers, so that two values whose labels are cut alike stay apart.
    x_axis = axis(
        literal(f"the prompts' tag “{_cut(tag)}”"),
        tickvals=list(range(len(groups))),
        ticktext=[literal(_cut(group.value)) for group in groups],
    )
    note = "Tokens a step, for each kind of prompt. With no drafter it is 1."
    if len(of_tag) > len(groups):
        note += f" These are the {len(groups)} commonest."
    title = "Where each run does well"
    return chart(title, note, series, x_axis, axis("tokens a step"), name="runs-by-tag", **_LAYOUT)


def _bars_of(
    board: Scoreboard, run: int, x: Iterable[Any], y: Iterable[Any], **extra: Any
) -> Series:
    """A run's bars, under its label. They are hatched if its tokens a step are an estimate."""
    label = literal(run_labels(board)[run])
    series = bars(x, y, _RUN_COLOURS[run], name=label, **extra)
    if has_estimate(board.sides[run]):
        return as_estimate(series) | {"name": f"{label}, estimate"}
    return series


def _cut(text: str | None) -> str:
    """A tag or its value, short enough for an axis. None stands for the prompts without the tag."""
    line = "(none)" if text is None else on_one_line(text)
    return line if len(line) <= _LABEL_CHARACTERS else line[: _LABEL_CHARACTERS - 1] + "…"


def _step_lengths(board: Scoreboard) -> Block:
    series = []
    for run in range(len(board.runs)):
        steps_by_length = histogram(real_steps(board.sides[run]).length)
        all_steps = sum(steps_by_length.values())
        shares = [steps / all_steps for steps in steps_by_length.values()]
        hover = "%{y:.0%} of its steps"
        series.append(_bars_of(board, run, list(steps_by_length), shares, hovertemplate=hover))
    longest = max(max(of_run["x"]) for of_run in series)
    x_axis = axis("tokens from one step", dtick=math.ceil(longest / _MOST_TICKS))
    return chart(
        "How many tokens the steps gave",
        "A step gives its accepted drafts, and one token of the target's own.",
        series,
        x_axis,
        axis("share of steps", tickformat=".0%"),
        name="runs-step-lengths",
        **_LAYOUT,
    )

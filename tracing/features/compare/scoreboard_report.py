"""The scoreboard's report. A cell's link names a run by its place, and steps within that run."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from dflash2.errors import listed
from tracing.features.compare.scoreboard import (
    WORST_PROMPTS,
    Cost,
    Group,
    Scoreboard,
    letter,
)
from tracing.format.tokens import visible
from tracing.report.blocks import Block, places, table, with_interval
from tracing.report.names import described
from tracing.report.segment_label import segment_label
from tracing.runs.sameness import differing_settings
from tracing.stats.headline import has_estimate
from tracing.stats.intervals import NO_INTERVAL
from tracing.stats.pooling import MOST_GROUPS, MOST_TAGS

_PROMPT_CHARACTERS = 110
_HASH_CHARACTERS = 12
_ARCHITECTURE = ("drafter_settings.", "versions.", "drafter.hash", "target.hash", "candidate_walk")


def ranking_blocks(board: Scoreboard) -> list[Block]:
    """The verdict on which run gives the most tokens a step, and the table of runs."""
    kind, text = _ranking(board)
    verdict = {"type": "verdict", "kind": kind, "text": text + _falls(board), "wide": True}
    return [verdict, _runs_table(board)]


def _runs_table(board: Scoreboard) -> Block:
    """A row for each run. How the runs were made is a column if it differs, and else a note."""
    made_with = [described(side.headers[0].run, side.headers[0].kind) for side in board.sides]
    made_alike = len(set(made_with)) == 1
    rows = []
    for run, score in enumerate(board.scores):
        row = [letter(run), board.names[run]]
        if not made_alike:
            row.append(made_with[run])
        length = with_interval(score.acceptance_length, score.interval)
        if has_estimate(board.sides[run]):
            length += " (estimate)"
        change = with_interval(score.difference, score.difference_interval, "+")
        rows.append((*row, length, change))
    columns = ["", "Run"]
    note = _pairing(board)
    if made_alike:
        note = f"{made_with[0]}. {note}"
    else:
        columns.append("Made with")
    return table("Runs", note, (*columns, "Tokens a step", "Difference from A"), rows, wide=True)


def _falls(board: Scoreboard) -> str:
    """A sentence on the tags where a run is clearly below A, which a gain overall can hide."""
    falls = []
    for group in board.groups:
        for run, score in enumerate(group.scores):
            if score and score.clear and (score.difference or 0) < 0:
                falls.append(f"{letter(run)} on {segment_label(group.tag, group.value)}")
    return f" Clearly below A: {listed(falls)}." if falls else ""


def _ranking(board: Scoreboard) -> tuple[str, str]:
    """The kind and the text of the verdict on which run gives the most tokens a step.

    It names no run as the best: that takes speed, and a step of one run may cost more.
    """
    scores = board.scores
    leader, *others = sorted(range(len(scores)), key=lambda run: -scores[run].acceptance_length)
    leads = {run: board.between(run, leader) for run in others}
    figure = f"{scores[leader].acceptance_length:.2f} tokens a step"
    if not others:
        return "one run", f"One run: {figure}."
    if all(score.acceptance_length == scores[leader].acceptance_length for score in scores):
        return "no clear lead", f"No clear lead: each has {figure}."
    if not any(lead.difference_interval for lead in leads.values()):
        return "no interval", (
            f"No interval: {letter(leader)} has the most, {figure}, but it takes more prompts to "
            "say how sure that is."
        )
    tied = [letter(run) for run, lead in leads.items() if not lead.clear]
    if tied:
        return "no clear lead", (
            f"No clear lead: {letter(leader)} has {figure}, but these traces do not tell it from "
            f"{' or '.join(tied)}."
        )
    lead = leads[others[0]]
    return "most tokens a step", (
        f"Most tokens a step: {letter(leader)}, with {scores[leader].acceptance_length:.2f}. It is "
        f"ahead of the next, {letter(others[0])}, by "
        f"{with_interval(lead.difference, lead.difference_interval)}. Whether it is also the "
        "fastest depends on what a step costs."
    )


def _pairing(board: Scoreboard) -> str:
    """The note on how the runs were paired, and on their intervals."""
    count = len(board.sides[0])
    if not board.shared:
        paired = "Not paired: the prompts differ."
    elif count == 1:
        paired = f"One prompt, with {'the same text' if board.same_texts else 'different texts'}."
    else:
        paired = f"Paired on {count:,} prompts, {board.same_texts:,} of them with the same text."
    if any(score.interval or score.difference_interval for score in board.scores):
        return f"{paired} In brackets, 95% intervals."
    return f"{paired} {NO_INTERVAL}"


def weak_spots(board: Scoreboard, worst: int = WORST_PROMPTS) -> list[Block]:
    """The tables of where the runs do badly: by tag, by prompt, by token and by phrase."""
    heads = _heads(board, "Tokens a step")
    blocks = [_by_tag(board, heads)]
    if any(len(side) > 1 for side in board.sides):
        blocks.append(_worst(board, heads, worst))
    return [block for block in blocks if block["rows"]] + costly_text(board)


def _heads(board: Scoreboard, figure: str) -> list[str]:
    """The heading of each run's column: its letter, or for a lone run the figure's name."""
    if len(board.runs) == 1:
        return [figure]
    return [letter(run) for run in range(len(board.runs))]


def costly_text(board: Scoreboard) -> list[Block]:
    """The tables of the tokens and the phrases that end the most steps."""
    step_heads = _heads(board, "Steps")
    tokens = board.costliest("wanted")
    phrases = board.costliest("phrase")
    blocks = [
        _costs("Token", "The token that the target wanted.", tokens, step_heads),
        _costs("Phrase", "The wanted token, after the two before it.", phrases, step_heads),
    ]
    return [block for block in blocks if block["rows"]]


def _by_tag(board: Scoreboard, heads: list[str]) -> Block:
    rows = []
    links = []
    for group in board.groups:
        cells = _group_cells(group)
        rows.append([value for value, _ in cells])
        links.append([link for _, link in cells])
    columns = ["Tag", "Prompts", heads[0]]
    for head in heads[1:]:
        columns += [head, f"{head} − A"]
    note = f"Tokens a step, for up to {MOST_GROUPS} values of each tag."
    if len({group.tag for group in board.groups}) == MOST_TAGS:
        note += f" Only the {MOST_TAGS} tags with the fewest values are scored."
    return table("By tag", note, columns, rows, links=links, wide=True)


def _group_cells(group: Group) -> list[tuple[object, object]]:
    """A group's row, as the value and the link of each cell."""
    cells: list[tuple[object, object]] = [
        (segment_label(group.tag, group.value), None),
        (group.prompts, None),
    ]
    for run, (score, traces) in enumerate(zip(group.scores, group.traces, strict=True)):
        length = None
        change = None
        if score:
            spread = score.interval if len(group.scores) == 1 else None
            length = with_interval(score.acceptance_length, spread)
            change = with_interval(score.difference, score.difference_interval, "+")
        cells.append((length, _link(run, "", [[number, 0] for number in traces])))
        if run > 0:
            cells.append((change, None))
    return cells


def _worst(board: Scoreboard, heads: list[str], count: int) -> Block:
    rows = []
    links = []
    for prompt in board.worst(count):
        rows.append((_start_of(prompt.text), *prompt.lengths))
        trace_links = [
            None if number is None else _link(run, "", [[number, 0]])
            for run, number in enumerate(prompt.traces)
        ]
        links.append([None, *trace_links])
    return table(
        "The worst prompts",
        "Tokens a step.",
        ("Prompt", *heads),
        rows,
        links=links,
        wide=True,
        fractions=True,
    )


def _start_of(prompt: str) -> str:
    line = " ".join(prompt.split())
    if len(line) > _PROMPT_CHARACTERS:
        return line[:_PROMPT_CHARACTERS] + "…"
    return line


def _costs(name: str, note: str, costs: Sequence[Cost], heads: list[str]) -> Block:
    rows = []
    links = []
    for cost in costs:
        quoted = f"“{visible(cost.text)}”"
        rows.append((quoted, *cost.steps))
        step_links = [
            _link(run, f"ended at {quoted}", where) for run, where in enumerate(cost.where)
        ]
        links.append([None, *step_links])
    title = f"{name}s that end the most steps"
    return table(title, note, (name, *heads), rows, links=links, half=True)


def _link(run: int, name: str, where: list[list[int]]) -> dict[str, Any] | None:
    """A cell's link to some (trace, step) pairs of a run. With no name it opens whole traces."""
    return {"run": run, "name": name, "where": places([np.array(where)])[0]} if where else None


def settings_tables(board: Scoreboard) -> list[Block]:
    """The tables of settings that differ between the runs' first traces.

    Differences of architecture are folded away, unless a run overrode them.
    """
    headers = [side.headers[0] for side in board.sides]
    overridden = {name for header in headers for name in header.run.checkpoint_settings}
    setting_rows = []
    architecture_rows = []
    for key, values in differing_settings(headers).items():
        shown = [value if isinstance(value, str) else json.dumps(value) for value in values]
        if key.endswith("hash"):
            shown = [text[:_HASH_CHARACTERS] for text in shown]
        is_overridden = "." in key and key.split(".")[1] in overridden
        if key.startswith(_ARCHITECTURE) and not is_overridden:
            architecture_rows.append((key, *shown))
        else:
            setting_rows.append((key, *shown))
    columns = ("Setting", *map(letter, range(len(headers))))
    blocks = [
        table("Settings that differ", "", columns, setting_rows, wide=True),
        table(
            f"Differences of architecture and weights ({len(architecture_rows)})",
            "",
            columns,
            architecture_rows,
            wide=True,
            folded=True,
        ),
    ]
    return [block for block in blocks if block["rows"]]

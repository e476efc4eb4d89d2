"""The scoreboard's tables. A cell's link names a run by its place, and steps within that run."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from dflash2.english import counted, value_in_words
from tracing.features.compare.scoreboard import (
    WORST_PROMPTS,
    Cost,
    Group,
    Scoreboard,
    letter,
)
from tracing.format.tokens import visible
from tracing.report.blocks import Block, places, table, with_interval
from tracing.report.names import BETWEEN_PARTS, description_parts, telling_names
from tracing.report.segment_label import segment_label
from tracing.request.method_again import method_of
from tracing.runs.sameness import differing_settings
from tracing.stats.headline import has_estimate
from tracing.stats.intervals import NO_INTERVAL
from tracing.stats.pooling import MOST_GROUPS, MOST_TAGS

_PROMPT_CHARACTERS = 110
_HASH_CHARACTERS = 12
_SYMBOLS = "␣ is a space, and ↵ a new line."
_ARCHITECTURE = ("drafter_settings.", "versions.", "drafter.hash", "target.hash", "candidate_walk")


def runs_table(board: Scoreboard) -> Block:
    """A row for each run. What all were made with is in the note, and the rest in a column."""
    headers = [side.headers[0] for side in board.sides]
    methods = telling_names([header.run for header in headers])
    ways = [
        description_parts(header.run, header.kind, method)
        for header, method in zip(headers, methods, strict=True)
    ]
    shared = [part for part in ways[0] if all(part in way for way in ways)]
    own_parts = [[part for part in way if part not in shared] for way in ways]
    columns = ["", "Run"]
    if any(own_parts):
        columns.append("What differs")
    columns.append("Tokens a step")
    if len(board.runs) > 1:
        columns.append("Difference from A")
    rows = []
    for run, score in enumerate(board.scores):
        length = with_interval(score.acceptance_length, score.interval)
        if has_estimate(board.sides[run]):
            length += " (estimate)"
        cells = {
            "": letter(run),
            "Run": board.names[run],
            "What differs": BETWEEN_PARTS.join(own_parts[run]) or "–",
            "Tokens a step": length,
            "Difference from A": with_interval(score.difference, score.difference_interval, "+"),
        }
        rows.append([cells[name] for name in columns])
    return table("Runs", _runs_note(board, shared), columns, rows, wide=True)


def _runs_note(board: Scoreboard, shared: list[str]) -> str:
    """What was compared, what all the runs were made with, and how to read the figures."""
    sentences = [_prompts_sentence(board)]
    if shared:
        subject = "Made" if len(board.runs) == 1 else "Each was made"
        sentences.append(f"{subject} with {', '.join(shared)}.")
    if any(score.interval or score.difference_interval for score in board.scores):
        sentences.append("Tokens a step is the acceptance length, with its 95% interval.")
    else:
        sentences += ["Tokens a step is the acceptance length.", NO_INTERVAL]
    return " ".join(sentences)


def _prompts_sentence(board: Scoreboard) -> str:
    """Say on which prompts the runs are compared, and whether their answers are the same."""
    count = len(board.sides[0])
    if len(board.runs) == 1:
        return f"On {counted(count, 'prompt')}."
    if not board.shared:
        return "The runs answer different prompts."
    if count == 1:
        answers = "the same answer" if board.same_texts else "different answers"
        return f"On one prompt, with {answers}."
    if board.same_texts == count:
        return f"On the same {count:,} prompts, with the same answers."
    return f"On the same {count:,} prompts. The answers differ for {count - board.same_texts:,}."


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
    """The tables of the tokens and the phrases at which drafts were rejected most often."""
    step_heads = _heads(board, "Steps")
    tokens = board.costliest("wanted")
    phrases = board.costliest("phrase")
    wanted = "How many steps ended because the target wanted"
    blocks = [
        _costs("Token", f"{wanted} this token in place of the draft.", tokens, step_heads),
        _costs("Phrase", f"{wanted} the last token of this phrase.", phrases, step_heads),
    ]
    return [block for block in blocks if block["rows"]]


def _by_tag(board: Scoreboard, heads: list[str]) -> Block:
    rows = []
    links = []
    for group in board.groups:
        cells = _group_cells(group)
        rows.append([value for value, _ in cells])
        links.append([link for _, link in cells])
    columns = ["Tag", "Prompts", *heads, *(f"{head} − A" for head in heads[1:])]
    note = "Tokens a step, for the prompts that have each tag."
    if len(heads) > 1:
        note += " A difference whose interval includes 0 may be chance."
    values_by_tag = Counter(group.tag for group in board.groups)
    if MOST_GROUPS in values_by_tag.values():
        note += f" At most {MOST_GROUPS} values of a tag are shown."
    if len(values_by_tag) == MOST_TAGS:
        note += f" Only the {MOST_TAGS} tags with the fewest values are shown."
    return table("By tag", note, columns, rows, links=links, wide=True)


def _group_cells(group: Group) -> list[tuple[object, object]]:
    """A group's row, as the value and the link of each cell."""
    cells: list[tuple[object, object]] = [
        (segment_label(group.tag, group.value), None),
        (group.prompts, None),
    ]
    for run, (score, traces) in enumerate(zip(group.scores, group.traces, strict=True)):
        length = None
        if score:
            spread = score.interval if len(group.scores) == 1 else None
            length = with_interval(score.acceptance_length, spread)
        cells.append((length, _link(run, "", [[number, 0] for number in traces])))
    for score in group.scores[1:]:
        change = with_interval(score.difference, score.difference_interval, "+") if score else None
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
        "Tokens a step, for the prompts that gave the fewest.",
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
    title = f"{name}s that were missed most often"
    columns = (name, *heads)
    return table(title, f"{note} {_SYMBOLS}", columns, rows, links=links, wide=True, folded=True)


def _link(run: int, name: str, where: list[list[int]]) -> dict[str, Any] | None:
    """A cell's link to some (trace, step) pairs of a run. With no name it opens whole traces."""
    return {"run": run, "name": name, "where": places([np.array(where)])[0]} if where else None


def settings_tables(board: Scoreboard) -> list[Block]:
    """The tables of settings that differ between the runs' first traces.

    Differences of architecture are folded away, unless a run overrode them. Between runs of one
    own method, its settings and its source are what was varied, so those stay in sight.
    """
    headers = [side.headers[0] for side in board.sides]
    overridden = {name for header in headers for name in header.run.checkpoint_settings}
    methods = Counter(method_of(header.run) for header in headers)
    for header in headers:
        if header.run.is_own_method and methods[method_of(header.run)] > 1:
            overridden.update(["hash", *header.run.drafter_settings])
    setting_rows = []
    architecture_rows = []
    for key, values in differing_settings(headers).items():
        shown = list(map(_setting_text, values))
        if key.endswith("hash"):
            shown = [text[:_HASH_CHARACTERS] for text in shown]
        is_overridden = "." in key and key.split(".")[1] in overridden
        if key.startswith(_ARCHITECTURE) and not is_overridden:
            architecture_rows.append((key, *shown))
        else:
            setting_rows.append((key, *shown))
    note = ""
    if any(len(side) > 1 for side in board.sides):
        note = "As recorded in the first trace that is compared from each run."
    columns = ("Setting", *map(letter, range(len(headers))))
    blocks = [
        table("Settings that differ", note, columns, setting_rows, wide=True),
        table(
            f"Differences of architecture and weights ({len(architecture_rows)})",
            note,
            columns,
            architecture_rows,
            wide=True,
            folded=True,
        ),
    ]
    return [block for block in blocks if block["rows"]]


def _setting_text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return value_in_words(value)

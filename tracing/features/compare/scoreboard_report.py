"""The scoreboard's report. A cell's link names a run by its place, and steps within that run."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from dflash2.errors import listed
from tracing.features.compare.scoreboard import MOST_GROUPS, WORST, Cost, Group, Scoreboard, letter
from tracing.format.tokens import visible
from tracing.report.blocks import Block, places, table, with_interval
from tracing.report.names import described
from tracing.runs.sameness import differing_settings
from tracing.stats.intervals import NO_INTERVAL

_PROMPT_CHARACTERS = 110
_ARCHITECTURE = ("drafter_settings.", "versions.", "drafter.hash", "target.hash", "candidate_walk")


def result(board: Scoreboard) -> list[Block]:
    kind, text = _ranking(board)
    kinds = [described(side.headers[0].run, side.headers[0].kind) for side in board.sides]
    unlike = len(set(kinds)) > 1
    rows = [
        (
            *(letter(run), board.names[run], *[kinds[run]] * unlike),
            with_interval(score.acceptance_length, score.interval),
            with_interval(score.difference, score.difference_interval, "+"),
        )
        for run, score in enumerate(board.scores)
    ]
    columns = ("", "Run", *["Made with"] * unlike, "Tokens a step", "Difference from A")
    note = f"{kinds[0]}. " * (not unlike) + _pairing(board)
    return [
        {"type": "verdict", "kind": kind, "text": text + _falls(board), "wide": True},
        table("Runs", note, columns, rows, wide=True),
    ]


def _falls(board: Scoreboard) -> str:
    """A gain overall can hide these."""
    found = [
        f"{letter(run)} on {_group_name(group)}"
        for group in board.groups
        for run, score in enumerate(group.scores)
        if score and score.clear and (score.difference or 0) < 0
    ]
    return f" Clearly below A: {listed(found)}." * bool(found)


def _group_name(group: Group) -> str:
    return f"{group.tag} “{group.value}”" if group.value else f"no {group.tag}"


def _ranking(board: Scoreboard) -> tuple[str, str]:
    scores = board.scores
    best, *others = sorted(range(len(scores)), key=lambda run: -scores[run].acceptance_length)
    leads = {run: board.between(run, best) for run in others}
    figure = f"{scores[best].acceptance_length:.2f} tokens a step"
    if not others:
        return "one run", f"One run: {figure}."
    if all(score.acceptance_length == scores[best].acceptance_length for score in scores):
        return "no clear best", f"No clear best: each has {figure}."
    if not any(lead.difference_interval for lead in leads.values()):
        return "no interval", (
            f"No interval: {letter(best)} has the most, {figure}, but it takes more prompts to "
            "say how sure that is."
        )
    if level := [letter(run) for run, lead in leads.items() if not lead.clear]:
        return "no clear best", (
            f"No clear best: {letter(best)} has {figure}, but these traces do not tell it from "
            f"{' or '.join(level)}."
        )
    lead = leads[others[0]]
    return "best", (
        f"Best: {letter(best)}, with {figure}. It is ahead of the next, {letter(others[0])}, by "
        f"{with_interval(lead.difference, lead.difference_interval)}."
    )


def _pairing(board: Scoreboard) -> str:
    count = len(board.sides[0])
    if not board.shared:
        paired = "Not paired: the prompts differ."
    elif count == 1:
        paired = f"One prompt, with {'the same text' if board.same_texts else 'different texts'}."
    else:
        paired = f"Paired on {count:,} prompts, {board.same_texts:,} of them with the same text."
    hindsight = " The anchors are the same too, so all are scored in hindsight." * board.hindsight
    known = any(score.interval or score.difference_interval for score in board.scores)
    return f"{paired}{hindsight} {'In brackets, 95% intervals.' if known else NO_INTERVAL}"


def weak_spots(board: Scoreboard, worst: int = WORST) -> list[Block]:
    """By tag, by the `worst` prompts, by token and by phrase."""
    several = len(board.runs) > 1
    letters = list(map(letter, range(len(board.runs))))
    heads = letters if several else ["Steps"]
    found = [
        _by_tag(board, letters if several else ["Tokens a step"]),
        *[_worst(board, letters if several else ["Tokens a step"], worst)]
        * (max(map(len, board.sides)) > 1),
        _costs("Token", "The token that the target wanted.", board.costliest("wanted"), heads),
        _costs(
            "Phrase", "The wanted token, after the two before it.", board.costliest("phrase"), heads
        ),
    ]
    return [block for block in found if block["rows"]]


def _by_tag(board: Scoreboard, heads: list[str]) -> Block:
    rows, links = [], []
    for group in board.groups:
        cells: list[tuple[object, object]] = [(_group_name(group), None), (group.prompts, None)]
        for run, (score, traces) in enumerate(zip(group.scores, group.traces, strict=True)):
            spread = score.interval if score and len(heads) == 1 else None
            length = score and with_interval(score.acceptance_length, spread)
            cells.append((length, _link(run, "", [[number, 0] for number in traces])))
            if run:
                change = score and with_interval(score.difference, score.difference_interval, "+")
                cells.append((change, None))
        rows.append([cell for cell, _ in cells])
        links.append([link for _, link in cells])
    later = (name for head in heads[1:] for name in (head, f"{head} − A"))
    note = f"Tokens a step, for up to {MOST_GROUPS} values of each tag."
    return table("By tag", note, ("Tag", "Prompts", heads[0], *later), rows, links=links, wide=True)


def _worst(board: Scoreboard, heads: list[str], count: int) -> Block:
    prompts = board.worst(count)
    rows = [(_start_of(one.text), *one.lengths) for one in prompts]
    links = [
        [None, *(_link(run, "", [] if n is None else [[n, 0]]) for run, n in enumerate(one.traces))]
        for one in prompts
    ]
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
    return line[:_PROMPT_CHARACTERS] + "…" * (len(line) > _PROMPT_CHARACTERS)


def _costs(name: str, note: str, costs: Sequence[Cost], heads: list[str]) -> Block:
    rows = [(f"“{visible(one.text)}”", *one.steps) for one in costs]
    links = [
        [None, *(_link(run, f"ended at {row[0]}", where) for run, where in enumerate(one.where))]
        for one, row in zip(costs, rows, strict=True)
    ]
    title = f"{name}s that end the most steps"
    return table(title, note, (name, *heads), rows, links=links, half=True)


def _link(run: int, name: str, where: list[list[int]]) -> dict[str, Any] | None:
    """With no name it leads to whole traces."""
    return {"run": run, "name": name, "where": places([np.array(where)])[0]} if where else None


def settings(board: Scoreboard) -> list[Block]:
    """Those that differ between the runs' first traces. The architecture is folded away."""
    headers = [side.headers[0] for side in board.sides]
    overridden = {name for header in headers for name in header.run.checkpoint_settings}
    rows: dict[bool, list[tuple[str, ...]]] = {False: [], True: []}
    for key, values in differing_settings(headers).items():
        shown = [value if isinstance(value, str) else json.dumps(value) for value in values]
        if key.endswith("hash"):
            shown = [text[:12] for text in shown]
        folded = key.startswith(_ARCHITECTURE) and overridden.isdisjoint(key.split(".")[1:2])
        rows[folded].append((key, *shown))
    columns = ("Setting", *map(letter, range(len(headers))))
    blocks = [
        table("Settings that differ", "", columns, rows[False], wide=True),
        table(
            f"Differences of architecture and weights ({len(rows[True])})",
            "",
            columns,
            rows[True],
            wide=True,
            folded=True,
        ),
    ]
    return [block for block in blocks if block["rows"]]

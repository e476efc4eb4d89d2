"""What a step's `inside` shows: for the page, and as tables."""

from statistics import fmean
from typing import Any

from tracing.format.tokens import label
from tracing.format.trace import Run, Step, Trace
from tracing.report.blocks import Block, table
from tracing.runs.tables.outcomes import ahead_of

_ROUNDING, _ROUNDING_16_BIT = 0.01, 0.5  # of a logit


def inside_view(trace: Trace, step: Step) -> dict[str, Any] | None:
    if (inside := step.inside) is None:
        return None
    ahead = ahead_of(step, trace.text_ids)
    text: list[int | None] = [*ahead, *[None] * (len(step.path) - len(ahead))]

    def named(token: int | None) -> str:
        return "" if token is None else label(token, trace.tokens[token])

    return {
        "text": list(map(named, text)),
        "predictions": [
            [
                {"tokens": list(map(named, one.ids)), "p": one.p, "right": one.ids[0] == wanted}
                for one, wanted in zip(layer, text, strict=False)
            ]
            for layer in inside.predictions
        ],
        "attention": inside.attention,
        "neighbour": inside.neighbour,
        "notice": doubt_of(trace.run, step),
    }


def doubt_of(run: Run, step: Step) -> str:
    """Why a step's insides may not be those of its run; empty if they were checked."""
    gap = step.inside.logit_gap if step.inside else None
    if gap is None:
        return "The step has no recorded logits, so this could not be checked against the run."
    exact = {run.dtype, run.drafter and run.drafter.dtype} == {"float32"}
    if gap <= (_ROUNDING if exact else _ROUNDING_16_BIT):
        return ""
    return (
        f"Drafted again here, a logit differs from the run's by {gap:g}, so this is not that run."
    )


def inside_tables(index: int, view: dict[str, Any]) -> list[Block]:
    columns = ("Layer", *(f"Slot {slot}" for slot in range(len(view["text"]))))

    def by_layer(title: str, note: str, cells: list[list[str]]) -> Block:
        rows = [(str(layer), *row) for layer, row in enumerate(cells)]
        return table(f"Step {index}: {title}", note, columns, rows)

    predicted = by_layer(
        "what each slot would predict after each layer",
        f"The text goes on: {' '.join(view['text'])}",
        [[f"{x['tokens'][0]} {x['p'][0]:.0%}" for x in layer] for layer in view["predictions"]],
    )
    attention = [[f"{shares[2]:.0%}" for shares in layer] for layer in view["attention"]]
    taken = [[f"{fmean(groups):.0%}" for groups in layer] for layer in view["neighbour"] or ()]
    return [
        by_layer("taken from the neighbour", "The mean of the channel groups.", taken),
        predicted,
        by_layer("attention on the block", "The rest is on the context.", attention),
    ]

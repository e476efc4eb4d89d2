"""What a step's `inside` shows: for the page, and as tables."""

from statistics import fmean
from typing import Any

from tracing.format.tokens import label
from tracing.format.trace import Prediction, Run, Step, Trace
from tracing.report.blocks import Block, table
from tracing.runs.tables.outcomes import ahead_of

# How far rounding alone can move a logit.
_ROUNDING = 0.01
_ROUNDING_16_BIT = 0.5
_ON_THE_BLOCK = 2  # the place of that share in a slot's attention


def inside_view(trace: Trace, step: Step) -> dict[str, Any] | None:
    """A step's insides as the page draws them, or None if it has none."""
    inside = step.inside
    if inside is None:
        return None
    ahead = ahead_of(step, trace.text_ids)
    past_the_end = [None] * (len(step.path) - len(ahead))
    text: list[int | None] = [*ahead, *past_the_end]  # the committed token for each slot

    def named(token: int | None) -> str:
        return "" if token is None else label(token, trace.tokens[token])

    def shown(prediction: Prediction, wanted: int | None) -> dict[str, Any]:
        return {
            "tokens": list(map(named, prediction.ids)),
            "p": prediction.p,
            "right": prediction.ids[0] == wanted,
        }

    return {
        "text": list(map(named, text)),
        "predictions": [list(map(shown, layer, text)) for layer in inside.predictions],
        "attention": inside.attention,
        "neighbour": inside.neighbour,
        "notice": doubt_of(trace.run, step),
    }


def doubt_of(run: Run, step: Step) -> str:
    """Why a step's insides may not be those of its run; empty if they were checked."""
    gap = step.inside.logit_gap if step.inside else None
    if gap is None:
        return "The step has no recorded logits, so this could not be checked against the run."
    drafter_dtype = run.drafter.dtype if run.drafter else None
    in_float32 = run.dtype == drafter_dtype == "float32"
    if gap <= (_ROUNDING if in_float32 else _ROUNDING_16_BIT):
        return ""
    differs = f"Drafted again here, a logit differs from the run's by {gap:g}"
    if run.target.quantization_format == "int8":
        return f"{differs}. An 8-bit target rounds by all the tokens of a pass, so that can happen."
    return f"{differs}, so this is not that run."


def inside_tables(index: int, view: dict[str, Any]) -> list[Block]:
    """The `inside_view` of step `index` as tables, with a row for each layer."""
    columns = ("Layer", *(f"Slot {slot}" for slot in range(len(view["text"]))))

    def by_layer(title: str, note: str, cells: list[list[str]]) -> Block:
        rows = [(str(layer), *row) for layer, row in enumerate(cells)]
        return table(f"Step {index}: {title}", note, columns, rows)

    predicted = by_layer(
        "what each slot would predict after each layer",
        f"The text goes on: {' '.join(view['text'])}",
        [list(map(_best_guess, layer)) for layer in view["predictions"]],
    )
    attention = [
        [f"{shares[_ON_THE_BLOCK]:.0%}" for shares in layer] for layer in view["attention"]
    ]
    taken = [[f"{fmean(groups):.0%}" for groups in layer] for layer in view["neighbour"] or ()]
    return [
        by_layer("taken from the neighbour", "The mean of the channel groups.", taken),
        predicted,
        by_layer("attention on the block", "The rest is on the context.", attention),
    ]


def _best_guess(prediction: dict[str, Any]) -> str:
    return f"{prediction['tokens'][0]} {prediction['p'][0]:.0%}"

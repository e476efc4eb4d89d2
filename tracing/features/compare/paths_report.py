"""Where two runs drafted other tokens from the same point of the same text."""

from functools import lru_cache

from dflash2.english import counted, in_a_sentence, quoted
from tracing.features.compare.scoreboard import Scoreboard, letter
from tracing.format.tokens import visible
from tracing.report.blocks import Block, text
from tracing.report.view import one_step
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.trace_names import trace_name
from tracing.stats.divergences import Divergence

_PAIRS_SHOWN = 40
_NOT_COMPARED = (
    "That needs steps in which both runs drafted from the same point of the same text, as a run "
    "and its replay do."
)


def paths_summary(board: Scoreboard) -> Block:
    """A title and a paragraph on how often the first two runs' drafts differ."""
    pair = board.pair
    if not pair.compared_steps:
        return text("The drafts could not be compared", _NOT_COMPARED, wide=True)
    totals = [sum(header.steps for header in side.headers) for side in board.sides]
    steps = counted(pair.compared_steps, "step")
    note = f"Both runs drafted from the same point of the same text in {steps}"
    if totals != [pair.compared_steps] * 2:
        note += f" (A has {totals[0]:,} in all, and B {totals[1]:,})"
    if pair.divergences:
        title = "Where the drafts differ"
        note += f". Their drafts differ in {len(pair.divergences):,} of them."
    else:
        title = "The drafts agree wherever they could be compared"
        note += "."
    if pair.largest_logit_gap is not None:
        note += (
            " The largest gap between their unary scores for the same candidate is "
            f"{pair.largest_logit_gap:g}."
        )
    return text(title, note, wide=True)


def side_by_side(board: Scoreboard) -> Block:
    """The summary, with both runs' lattices at the first few steps whose drafts differ."""
    summary = paths_summary(board)
    divergences = board.pair.divergences
    if not divergences:
        return summary

    @lru_cache(maxsize=1)
    def loaded(number: int) -> list[PagedTrace]:
        place = board.numbers[0].index(number)
        return [PagedTrace(side.only([place])) for side in board.sides]

    pairs = [
        {
            "caption": divergence_text(divergence, board),
            "slot": divergence.slot,
            "sides": [one_step(trace, divergence.step) for trace in loaded(divergence.trace)],
        }
        for divergence in divergences[:_PAIRS_SHOWN]
    ]
    if len(divergences) > len(pairs):
        summary["note"] += f" The first {len(pairs)} of those steps are shown."
    return summary | {"type": "pair", "pairs": pairs}


def divergence_text(divergence: Divergence, board: Scoreboard) -> str:
    """Say where two runs' drafts differ, what each drafted, and by what margin."""
    sentences = [
        f"Step {divergence.step}, slot {divergence.slot}{_in_which_answer(divergence, board)}: "
        f"A drafted “{visible(divergence.a)}” and B drafted “{visible(divergence.b)}”."
    ]
    margins = (("A", "B", divergence.margin_a), ("B", "A", divergence.margin_b))
    for side, other, margin in margins:
        if margin is not None:
            direction = "below" if margin < 0 else "above"
            sentences.append(f"{side} scored its token {abs(margin):g} {direction} {other}'s.")
    return " ".join(sentences)


def _in_which_answer(divergence: Divergence, board: Scoreboard) -> str:
    """The words that name a divergence's prompt, and its trace in each run that has several."""
    place = board.numbers[0].index(divergence.trace)
    names = {
        letter(side): trace_name(run, numbers[place])
        for side, (run, numbers) in enumerate(zip(board.runs, board.numbers, strict=True))
        if len(run) > 1
    }
    if not names:
        return ""
    if names.get("A") == names.get("B"):
        traces = f"{names['A']} in both"
    else:
        traces = in_a_sentence(f"{name} in {side}" for side, name in names.items())
    header = board.sides[0].headers[place]
    if header.redaction:
        return f" of {traces}"
    prompt = quoted(" ".join(header.prompt_start.split()))
    return f" of the answer to {prompt} ({traces})"

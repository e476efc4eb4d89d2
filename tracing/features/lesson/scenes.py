"""The numbers behind the lesson's pictures."""

import re
from itertools import accumulate
from statistics import fmean

import numpy as np

from tracing.bundled import published
from tracing.bundled.gallery import example
from tracing.format.tokens import label, pieces
from tracing.format.trace import Step, Trace
from tracing.report.inside_view import inside_view
from tracing.report.telling import best_step
from tracing.report.view import ViewModel
from tracing.runs.tables.outcomes import Outcome
from tracing.runs.tables.paths import log_softmax

_SHOWN = 5  # candidates a slot
_PUBLISHED_DRAFTS = 7
_LEAST_SHOWN_P = 0.85  # the share of p that the shown candidates of a sampled slot should hold
# Each guessing round's example, and the drafts that its step should have accepted.
# No round shows the answer to another, nor one that the race has shown.
_ROUNDS = (("rescue", 3), ("prose", 1), ("code", 7), ("prose", 0), ("code", 2))


def race() -> ViewModel:
    """One answer written twice, plainly and with a drafter, at the recorded speeds."""
    plain = example("plain")
    drafted = example("arithmetic")
    lanes = [_lane("Plain", plain), _lane("With a drafter", drafted)]
    return {"question": plain.prompt.text, "lanes": lanes}


def _lane(name: str, trace: Trace) -> ViewModel:
    """A trace's steps, each with the second at which it ends and the texts that it adds."""
    answer_pieces = iter(pieces(trace.output.token_ids, trace.tokens))
    first = next(answer_pieces)
    ends = accumulate(sum((step.timings or {}).values()) for step in trace.steps)
    steps = []
    for step, end in zip(trace.steps, ends, strict=True):
        texts = []
        for token in step.emitted:
            piece = next(answer_pieces)
            texts.append("" if trace.tokens[token].special else piece)
        steps.append({"at": round(end, 4), "accepted": step.accepted, "texts": texts})
    return {"name": name, "first": first, "steps": steps}


def one_step() -> ViewModel:
    """The step in which the selector does the most good, and that ends in a rejection."""

    def merit(step: Step, outcome: Outcome) -> tuple[bool, int]:
        return step.accepted < step.verified, len(outcome.rescues)

    trace = example("arithmetic")
    step = trace.steps[best_step(trace, merit)]
    inside = inside_view(trace, step)
    settings = trace.run.drafter_settings
    assert inside and step.candidates and step.unary and step.scores and step.target_top
    chances = np.exp(log_softmax(np.array(step.unary))).round(3).tolist()
    return {
        "question": trace.prompt.text,
        "before": _text_before(trace, step.position),
        "anchor": _word(trace, step.anchor),
        "layers": settings["num_target_layers"],
        "taps": settings["target_layer_ids"],
        "predictions": [
            [{"token": _plain(slot["tokens"][0]), "p": slot["p"][0]} for slot in layer]
            for layer in inside["predictions"]
        ],
        "neighbour": [list(map(fmean, layer)) for layer in inside["neighbour"]],
        "k": len(step.candidates[0]),
        "candidates": [
            _shown_candidates(trace, ids, slot_chances)
            for ids, slot_chances in zip(step.candidates, chances, strict=True)
        ],
        "transitions": [
            np.exp(log_softmax(np.array(grid)))[:_SHOWN, :_SHOWN].round(3).tolist()
            for grid in step.scores
        ],
        "path": [ids.index(token) for ids, token in zip(step.candidates, step.path, strict=True)],
        "wanted": [_word(trace, top.ids[0]) for top in step.target_top[: step.verified]],
        "accepted": step.accepted,
    }


def _shown_candidates(trace: Trace, ids: list[int], chances: list[float]) -> list[ViewModel]:
    shown = zip(ids[:_SHOWN], chances[:_SHOWN], strict=True)
    return [{"token": _word(trace, token), "p": p} for token, p in shown]


def guessing_rounds() -> list[ViewModel]:
    """The steps whose accept points the class is to guess."""
    rounds = []
    shown_up_to: dict[str, int] = {}  # a position in each example
    for name, accepted in _ROUNDS:
        trace = example(name)
        unseen = [step for step in trace.steps[:-1] if step.position > shown_up_to.get(name, 0)]
        step = min(unseen, key=lambda step: abs(step.accepted - accepted))
        shown_up_to[name] = step.position + len(step.path)
        rounds.append(
            {
                "question": trace.prompt.text,
                "before": _text_before(trace, step.position + 1),
                "drafts": [_word(trace, token) for token in step.path],
                "accepted": step.accepted,
                "wanted": _word(trace, step.emitted[-1]),
            }
        )
    return rounds


def one_slot() -> ViewModel:
    """The p and q of a slot 0 that partly agree. The last entry is all other tokens."""

    def merit(step: Step, outcome: Outcome) -> tuple[bool, float]:
        """Best is a slot whose p is in view, agrees with q by half, and has no sure token."""
        p = np.array(step.p[0] if step.p else [0])
        q = np.array(step.q[0] if step.q else [0])
        shown = np.argsort(-np.maximum(p, q))[:_SHOWN]
        shared = np.minimum(p, q).sum()
        return bool(p[shown].sum() > _LEAST_SHOWN_P), float(shared * (1 - shared) * (1 - p.max()))

    trace = example("sampling")
    step = trace.steps[best_step(trace, merit)]
    assert step.p and step.q and step.candidates
    rows = list(zip(step.candidates[0], step.p[0], step.q[0], strict=True))
    rows.sort(key=lambda row: -max(row[1:]))  # by the larger of p and q
    ids, p, q = zip(*rows, strict=True)
    return {
        "before": _text_before(trace, step.position + 1),
        "tokens": [_word(trace, token) for token in ids],
        "p": [*p, max(0.0, 1 - sum(p))],
        "q": [*q, max(0.0, 1 - sum(q))],
        "shown": _SHOWN,
    }


def cost_model() -> ViewModel:
    """The four constants of a step's cost in ms, solved from the published figures.

    A plain pass takes weights + batch * request. A speculative step also takes drafting, and
    batch * drafts * verify. Each of the two published batch sizes gives those two equations.
    """
    coefficients = []
    times = []
    for batch, step_ms in published.STEP_MS.items():
        plain_ms = step_ms * published.SPEED_UP[batch] / published.POOLED_LENGTH[batch]
        coefficients += [(1, batch, 0, 0), (1, batch, 1, batch * _PUBLISHED_DRAFTS)]
        times += [plain_ms, step_ms]
    names = ("weights", "request", "drafting", "verify")
    solved = dict(zip(names, np.linalg.solve(coefficients, times).tolist(), strict=True))
    return solved | {"drafts": _PUBLISHED_DRAFTS}


def _text_before(trace: Trace, position: int) -> str:
    return "".join(pieces(trace.text_ids[len(trace.prompt.token_ids) : position], trace.tokens))


def _word(trace: Trace, token: int) -> str:
    return _plain(label(token, trace.tokens[token]))


def _plain(name: str) -> str:
    """A token's label without the mark for the space that starts a word."""
    return re.sub("^␣(?=[^␣])", "", name)

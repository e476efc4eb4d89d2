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
# No round shows the answer to another, nor one that the race has shown.
_ROUNDS = (("rescue", 3), ("prose", 1), ("code", 7), ("prose", 0), ("code", 2))  # accepted drafts


def race() -> ViewModel:
    def lane(name: str, trace: Trace) -> ViewModel:
        texts = iter(pieces(trace.output.token_ids, trace.tokens))
        first, ends = next(texts), accumulate(sum((x.timings or {}).values()) for x in trace.steps)
        steps = [
            {
                "at": round(end, 4),
                "accepted": step.accepted,
                "texts": [next(texts) * (not trace.tokens[x].special) for x in step.emitted],
            }
            for step, end in zip(trace.steps, ends, strict=True)
        ]
        return {"name": name, "first": first, "steps": steps}

    plain, drafted = example("plain"), example("arithmetic")
    lanes = [lane("Plain", plain), lane("With a drafter", drafted)]
    return {"question": plain.prompt.text, "lanes": lanes}


def one_step() -> ViewModel:
    """The step in which the selector does the most good, and that ends in a rejection."""
    trace = example("arithmetic")
    step = trace.steps[best_step(trace, lambda x, o: (x.accepted < x.verified, len(o.rescues)))]
    inside, settings = inside_view(trace, step), trace.run.drafter_settings
    assert inside and step.candidates and step.unary and step.scores and step.target_top
    chances = np.exp(log_softmax(np.array(step.unary))).round(3).tolist()
    return {
        "question": trace.prompt.text,
        "before": _text_before(trace, step.position),
        "anchor": _word(trace, step.anchor),
        "layers": settings["num_target_layers"],
        "taps": settings["target_layer_ids"],
        "predictions": [
            [{"token": _plain(x["tokens"][0]), "p": x["p"][0]} for x in layer]
            for layer in inside["predictions"]
        ],
        "neighbour": [list(map(fmean, layer)) for layer in inside["neighbour"]],
        "k": len(step.candidates[0]),
        "candidates": [
            [{"token": _word(trace, x), "p": p} for x, p in zip(ids[:_SHOWN], own, strict=False)]
            for ids, own in zip(step.candidates, chances, strict=True)
        ],
        "transitions": [
            np.exp(log_softmax(np.array(grid)))[:_SHOWN, :_SHOWN].round(3).tolist()
            for grid in step.scores
        ],
        "path": [ids.index(x) for ids, x in zip(step.candidates, step.path, strict=True)],
        "wanted": [_word(trace, top.ids[0]) for top in step.target_top[: step.verified]],
        "accepted": step.accepted,
    }


def guessing_rounds() -> list[ViewModel]:
    rounds, reached = [], dict[str, int]()
    for name, accepted in _ROUNDS:
        trace, after = example(name), reached.get(name, 0)
        later = (x for x in trace.steps[:-1] if x.position > after)
        step = min(later, key=lambda x: abs(x.accepted - accepted))
        reached[name] = step.position + len(step.path)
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
        p, q = np.array((step.p or [[0]])[0]), np.array((step.q or [[0]])[0])
        shown = np.argsort(-np.maximum(p, q))[:_SHOWN]
        shared = np.minimum(p, q).sum()
        return bool(p[shown].sum() > 0.85), float(shared * (1 - shared) * (1 - p.max()))

    trace = example("sampling")
    step = trace.steps[best_step(trace, merit)]
    assert step.p and step.q and step.candidates
    rows = sorted(
        zip(step.candidates[0], step.p[0], step.q[0], strict=True), key=lambda x: -max(x[1:])
    )
    ids, p, q = zip(*rows, strict=True)
    return {
        "before": _text_before(trace, step.position + 1),
        "tokens": [_word(trace, token) for token in ids],
        "p": [*p, max(0.0, 1 - sum(p))],
        "q": [*q, max(0.0, 1 - sum(q))],
        "shown": _SHOWN,
    }


def cost_model() -> ViewModel:
    """Milliseconds. Its four constants are solved from the published figures at two batch sizes.

    A plain pass takes weights + batch * request. A speculative step also takes drafting, and
    batch * drafts * verify.
    """
    rows, times = [], []
    for batch, step in published.STEP_MS.items():
        rows += [(1, batch, 0, 0), (1, batch, 1, batch * _PUBLISHED_DRAFTS)]
        times += [step * published.SPEED_UP[batch] / published.POOLED_LENGTH[batch], step]
    names = ("weights", "request", "drafting", "verify")
    solved = dict(zip(names, np.linalg.solve(rows, times).tolist(), strict=True))
    return solved | {"drafts": _PUBLISHED_DRAFTS}


def _text_before(trace: Trace, position: int) -> str:
    return "".join(pieces(trace.text_ids[len(trace.prompt.token_ids) : position], trace.tokens))


def _word(trace: Trace, token: int) -> str:
    return _plain(label(token, trace.tokens[token]))


def _plain(name: str) -> str:
    """Without the mark for the space that starts a word."""
    return re.sub("^␣(?=[^␣])", "", name)

"""The numbers of the one recorded step that the lesson follows. story.py has its words."""

import numpy as np

from tracing.bundled.lesson_answer import LESSON_ANSWER
from tracing.features.lesson.words import text_before, word
from tracing.format.files import load
from tracing.format.trace import Prediction, Step, Trace
from tracing.report.view import ViewModel
from tracing.runs.tables.outcomes import Outcome, outcomes
from tracing.runs.tables.paths import log_softmax

SHOWN = 3  # candidates a slot
# A layer's guess with less than this chance is noise, often a scrap of a word. It is not named.
LEAST_SURE = 0.05
_LEAST_THROWN_AWAY = 2


def scene() -> ViewModel:
    """The step as a `FollowedStep` of assets/viewer/types/lesson.d.ts."""
    trace = load(LESSON_ANSWER.path)
    step, outcome = followed_step(trace)
    assert step.inside and step.candidates and step.target_top
    settings = trace.run.drafter_settings
    return {
        "question": trace.prompt.text,
        "before": text_before(trace, step.position),
        "anchor": word(trace, step.anchor),
        "layers": settings["num_target_layers"],
        "taps": settings["target_layer_ids"],
        "predictions": [
            [_guess(trace, prediction) for prediction in layer] for layer in step.inside.predictions
        ],
        "k": len(step.candidates[0]),
        "candidates": [_shown_candidates(trace, step, slot) for slot in range(len(step.path))],
        "rescue": _rescue(step, outcome.rescues[0]),
        "path": _ranks(step),
        "wanted": [word(trace, top.ids[0]) for top in step.target_top[: step.verified]],
        "accepted": step.accepted,
    }


def followed_step(trace: Trace) -> tuple[Step, Outcome]:
    """The first step that shows all that the lesson tells.

    The selector rescues a slot, and not the first, so that another token could have come before.
    Drafts are thrown away after a rejection. Every pick is among the candidates that are drawn.
    """
    for step, outcome in zip(trace.steps, outcomes(trace), strict=True):
        rescues_later_slot = bool(outcome.rescues) and outcome.rescues[0] > 0
        thrown_away = step.verified - step.accepted - 1
        if rescues_later_slot and thrown_away >= _LEAST_THROWN_AWAY and max(_ranks(step)) < SHOWN:
            return step, outcome
    raise ValueError("No step of this answer has both a rescue and drafts that are thrown away.")


def _ranks(step: Step) -> list[int]:
    """Each draft's place among its slot's candidates."""
    assert step.candidates
    return [ids.index(token) for ids, token in zip(step.candidates, step.path, strict=True)]


def _guess(trace: Trace, prediction: Prediction) -> ViewModel:
    p = prediction.p[0]
    return {"token": word(trace, prediction.ids[0]) if p >= LEAST_SURE else None, "p": p}


def _shown_candidates(trace: Trace, step: Step, slot: int) -> list[ViewModel]:
    """A slot's first candidates, with their chances alone and after the walk's last pick."""
    assert step.candidates and step.unary and step.walk_scores
    alone, after_pick = np.exp(log_softmax(np.array([step.unary[slot], step.walk_scores[slot]])))
    return [
        {
            "token": word(trace, token),
            "p": round(float(alone[rank]), 3),
            "pAfterPick": round(float(after_pick[rank]), 3),
        }
        for rank, token in enumerate(step.candidates[slot][:SHOWN])
    ]


def _rescue(step: Step, slot: int) -> ViewModel:
    """The rescued slot's scores: after the walk's pick, and after one that suits its top token."""
    assert step.unary and step.scores
    scores = np.array(step.scores[slot])
    suits_top_token = [rank for rank in range(SHOWN) if scores[rank].argmax() == 0]
    own_scores = np.round(step.unary[slot][:SHOWN], 1)

    def sums_after(rank: int) -> ViewModel:
        totals = scores[rank, :SHOWN].round(1)
        return {
            "after": rank,
            "ownScores": own_scores.tolist(),
            "fits": (totals - own_scores).round(1).tolist(),  # so that the rounded figures add up
            "totals": totals.tolist(),
            "best": int(scores[rank].argmax()),
        }

    return {
        "slot": slot,
        "taken": sums_after(_ranks(step)[slot - 1]),
        "other": sums_after(suits_top_token[0]),
    }

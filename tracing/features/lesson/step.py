"""The chapters that follow one recorded step, from the target's layers to the verify."""

from statistics import fmean

import numpy as np

from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.features.lesson.words import plain, text_before, word
from tracing.format.trace import Step, Trace
from tracing.report.inside_view import inside_view
from tracing.report.telling import best_step
from tracing.report.view import ViewModel
from tracing.runs.tables.outcomes import Outcome
from tracing.runs.tables.paths import log_softmax

_SHOWN = 5  # candidates a slot


def drafting_chapters(step: ViewModel) -> list[ViewModel]:
    """The chapters up to the drafter's pass."""
    return _chapters(step)[:3]


def selecting_chapters(step: ViewModel) -> list[ViewModel]:
    """The chapters from the candidates to the verify."""
    return _chapters(step)[3:]


def _chapters(step: ViewModel) -> list[ViewModel]:
    return [chapter(title, "step", beats) for title, beats in _step_chapters(step).items()]


def _step_chapters(step: ViewModel) -> dict[str, list[ViewModel]]:
    """The beats of the chapters that follow one step, by their titles."""
    ranks = step["path"]
    slots = len(ranks)
    accepted = step["accepted"]
    path = [row[rank]["token"] for row, rank in zip(step["candidates"], ranks, strict=True)]
    top_row = " ".join(row[0]["token"] for row in step["candidates"])
    # The first slot where the walk leaves the top row, and its candidates' chances on the walk.
    turn = next(slot for slot, rank in enumerate(ranks) if rank > 0)
    chances = step["transitions"][turn][ranks[turn - 1]]
    return {
        "The target": [
            beat(
                "target",
                "The model that answers is called the target. Each bar is one of its "
                f"{step['layers']} layers. A pass runs through them all and gives one token, and "
                "the next pass has to wait for it.",
            )
        ],
        "The tapped layers": [
            beat(
                "taps",
                "The target has already worked out a lot about this text. The drafter, a far "
                f"smaller model, borrows that: it reads the output of the {len(step['taps'])} "
                "orange layers for every token so far.",
            )
        ],
        "A block of masks": [
            beat(
                "block",
                f"The drafter gets the newest token, called the anchor, and {slots} blanks, called "
                "masks. Each mask holds a slot for a future token. All slots go down through the "
                "drafter's layers together, in one pass.",
            ),
            beat(
                "layers",
                "Each box shows what its slot would predict if the drafter stopped after that "
                "layer. The green bar is how sure it is. Noise at first, the guesses sharpen layer "
                "by layer.",
            ),
        ],
        "Candidates": [
            beat(
                "candidates",
                f"Each slot keeps its {step['k']} likeliest tokens as candidates; here are the top "
                f"{len(step['candidates'][0])}. No slot knows what its neighbour will pick, so the "
                f"top row stumbles: “{top_row}”.",
            )
        ],
        "Transition scores": [
            beat(
                "transition",
                "DFlash2's second idea is the selector. It scores how well a candidate follows "
                f"one in the slot before. After “{path[turn - 1]}” it gives “{path[turn]}” "
                f"{chances[ranks[turn]]:.1%}, and “{step['candidates'][turn][0]['token']}” "
                f"{chances[0]:.1%}. A line is one such transition: the thicker, the likelier.",
            ),
            beat(
                "transitions",
                "The selector scores every pair of neighbouring candidates at once, which takes "
                "far less time than a pass of the drafter. Only the likelier ones are drawn.",
            ),
        ],
        "The walk": [
            beat(
                "walk",
                "Start at the anchor, and always take the thickest line. The outlined tokens are "
                "the draft. It leaves the top row where another token fits better: "
                f"“{' '.join(path)}”.",
            )
        ],
        "The verify": [
            beat(
                "verify",
                "Now the target reads the whole draft in one pass, which costs little more than "
                "reading one token. Under each draft is the token that the target itself would "
                "have written there.",
            ),
            beat(
                "verdict",
                "Drafts are accepted (✓) up to the first that differs (✕). That is the accept "
                f"point. The target's own “{step['wanted'][accepted]}” takes the place of "
                f"“{path[accepted]}”. So one pass gave {accepted + 1} tokens, all as the target "
                "would write them.",
            ),
        ],
    }


def scene() -> ViewModel:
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
        "before": text_before(trace, step.position),
        "anchor": word(trace, step.anchor),
        "layers": settings["num_target_layers"],
        "taps": settings["target_layer_ids"],
        "predictions": [
            [{"token": plain(slot["tokens"][0]), "p": slot["p"][0]} for slot in layer]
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
        "wanted": [word(trace, top.ids[0]) for top in step.target_top[: step.verified]],
        "accepted": step.accepted,
    }


def _shown_candidates(trace: Trace, ids: list[int], chances: list[float]) -> list[ViewModel]:
    shown = zip(ids[:_SHOWN], chances[:_SHOWN], strict=True)
    return [{"token": word(trace, token), "p": p} for token, p in shown]

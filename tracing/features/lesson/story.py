"""The words of the chapters that follow one step, made from the numbers that step.py gives."""

from statistics import median

from dflash2.english import counted
from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.features.lesson.step import LEAST_SURE
from tracing.report.view import ViewModel


def opening_chapter(step: ViewModel) -> ViewModel:
    text = (
        "DFlash2 is a kind of drafter. It guesses a whole block of tokens at once. That is fast, "
        "but the guesses may not fit together, and it has two ideas to mend that. We chose this "
        f"real round, or step, to follow. It comes after the word “{step['anchor']}”."
    )
    return chapter("What DFlash2 is", "outline", [beat("opening", text)])


def drafting_chapters(step: ViewModel) -> list[ViewModel]:
    """The chapters up to the drafter's pass."""
    models = [beat("passes", _passes(step)), beat("taps", _taps(step))]
    block = [beat("block", _block(step)), beat("layers", _layers())]
    return [
        chapter("The target and the drafter", "step", models),
        chapter("A block of masks", "step", block),
    ]


def selecting_chapters(step: ViewModel) -> list[ViewModel]:
    """The chapters from the candidates to the verify."""
    selector = [beat("scores", _scores(step)), beat("other scores", _other_scores(step))]
    verify = [beat("verify", _verify()), beat("verdict", _verdict(step))]
    return [
        chapter("Candidates", "step", [beat("candidates", _candidates(step))]),
        chapter("The selector", "step", selector),
        chapter("The walk", "step", [beat("walk", _walk(step))]),
        chapter("The verify", "step", verify),
    ]


def closing_chapter() -> ViewModel:
    text = (
        "Speculative decoding gives the target's own text in fewer passes. It pays when enough "
        "drafts are accepted, and verifying them is cheap. DFlash2 drafts a whole block at once, "
        "and both of its ideas help the drafts to fit together."
    )
    return chapter("What to remember", "outline", [beat("closing", text)])


def _passes(step: ViewModel) -> str:
    return (
        "The model that answers is called the target. Alone, it takes the newest token through its "
        f"{step['layers']} layers (the grey lines) to write the next. Each pass has to wait for "
        f"the one before, so {step['accepted'] + 1} tokens take {step['accepted'] + 1} passes."
    )


def _taps(step: ViewModel) -> str:
    return (
        f"The drafter has only {len(step['predictions'])} layers, so it borrows. The target has "
        "already worked out a lot about the text so far, and the drafter reads that from the "
        f"{len(step['taps'])} orange layers."
    )


def _block(step: ViewModel) -> str:
    return (
        f"The drafter gets the newest token, called the anchor, and {len(step['path'])} blanks, "
        "called masks. Each mask holds a slot for a future token. All slots go through the "
        "drafter's layers together, so one pass gives a guess for each."
    )


def _layers() -> str:
    return (
        "Each box shows what its slot would guess if the drafter stopped after that layer. The "
        f"green bar is how sure it is, and under {LEAST_SURE:.0%} we write “no idea”. Here every "
        "slot grows surer with each layer."
    )


def _candidates(step: ViewModel) -> str:
    first_choices = " ".join(shown[0]["token"] for shown in step["candidates"])
    return (
        f"Back to our first step. Each slot keeps its {step['k']} likeliest tokens as candidates "
        f"({len(step['candidates'][0])} are shown). Even with the convolution, no slot knows its "
        f"neighbour's pick, so the first choices stumble: “{step['anchor']} {first_choices}”."
    )


def _pair(step: ViewModel, sums: ViewModel) -> tuple[str, str]:
    """A token of the slot before the rescued one, and the candidate that scores best after it."""
    slot = step["rescue"]["slot"]
    before = step["candidates"][slot - 1][sums["after"]]
    best = step["candidates"][slot][sums["best"]]
    return before["token"], best["token"]


def _scores(step: ViewModel) -> str:
    before, best = _pair(step, step["rescue"]["taken"])
    first_choice = step["candidates"][step["rescue"]["slot"]][0]["token"]
    return (
        "DFlash2's second idea is the selector. Each candidate has its own score, from the "
        "drafter's layers. The selector adds how well it fits after the token before, as learned "
        f"in training. After “{before}”, “{best}” overtakes “{first_choice}”."
    )


def _other_scores(step: ViewModel) -> str:
    before, best = _pair(step, step["rescue"]["other"])
    return (
        f"Had slot {step['rescue']['slot'] - 1} picked “{before}”, the fits would differ, and "
        f"“{best}” would win. Each sum is called a transition score. The selector works them out "
        "for every pair of neighbouring candidates, all at once."
    )


def _walk(step: ViewModel) -> str:
    turns = sum(rank > 0 for rank in step["path"])
    return (
        "Now walk from the anchor, slot by slot. The green bars show the transition scores after "
        f"the last pick, as chances: pick the longest. These {len(step['path'])} picks are the "
        f"drafts. In {counted(turns, 'slot')} (shaded) the pick is not the first choice."
    )


def _verify() -> str:
    return (
        "The target reads the anchor and all the drafts in one pass. For each slot it writes its "
        "own token, from the tokens before. That costs little: in the race such a pass took about "
        f"{_pass_ms('arithmetic')} ms, and a plain one {_pass_ms('plain')} ms."
    )


def _pass_ms(name: str) -> int:
    """The median time of the target's passes in an example."""
    seconds = [step.timings["verify"] for step in example(name).steps if step.timings]
    return round(1000 * median(seconds))


def _verdict(step: ViewModel) -> str:
    accepted = step["accepted"]
    rejected = step["candidates"][accepted][step["path"][accepted]]["token"]
    later = len(step["path"]) - accepted - 1
    return (
        "Drafts are accepted until one differs: that is the accept point. The target's "
        f"“{step['wanted'][accepted]}” replaces “{rejected}”. The {later} later drafts were built "
        f"on “{rejected}”, so they are thrown away. One pass gave {accepted + 1} tokens."
    )

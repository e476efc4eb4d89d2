"""The lesson's chapters. Every figure in them is read from the bundled traces, or is published."""

from functools import cache
from typing import Any

from tracing.bundled import published
from tracing.bundled.gallery import example
from tracing.features.lesson import scenes
from tracing.report.view import ViewModel


@cache
def lesson_view() -> ViewModel:
    """The lesson as a `Lesson` of assets/viewer/types/lesson.d.ts.

    A chapter has a beat for each press of a clicker.
    """
    race = scenes.race()
    step = scenes.one_step()
    rounds = scenes.guessing_rounds()
    chapters = [
        _chapter("A race", "race", _race_beats(race)),
        *(_chapter(title, "step", beats) for title, beats in _step_chapters(step).items()),
        _chapter("Your turn: guess the accept point", "guess", _guessing_beats(len(rounds))),
        _chapter("Why the text stays the same", "sampler", _SAMPLER_BEATS),
        _chapter("When it pays", "costs", _cost_beats()),
    ]
    return {
        "chapters": chapters,
        "race": race,
        "step": step,
        "rounds": rounds,
        "draws": scenes.one_slot(),
        "costs": scenes.cost_model(),
    }


def _chapter(title: str, scene: str, beats: list[ViewModel]) -> ViewModel:
    return {"title": title, "scene": scene, "beats": beats}


def _beat(stage: str, text: str = "", **scene_settings: Any) -> ViewModel:
    """One press of the clicker. If it has no text, the scene words one from what the class does."""
    return {"stage": stage, "text": text, **scene_settings}


def _race_beats(race: ViewModel) -> list[ViewModel]:
    plain_lane, drafted_lane = race["lanes"]
    plain_passes = len(plain_lane["steps"])
    drafted_passes = len(drafted_lane["steps"])
    return [
        _beat(
            "real",
            "One language model writes the same answer twice, at the speeds recorded on a CPU. In "
            "the second, a small drafter guesses ahead. Blue marks the guesses that were right.",
        ),
        _beat(
            "slow",
            "Again, four times slower. A token is a word or a piece of one. Plain decoding gets "
            "one token from each pass of the model. With a drafter a pass gives several, so "
            f"{drafted_passes} passes do the work of {plain_passes}. We will follow one of them.",
        ),
    ]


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
    whole = len(example("arithmetic").steps)
    ablated = len(example("ablated").steps)
    return {
        "The target": [
            _beat(
                "target",
                "The model that answers is called the target. Each bar is one of its "
                f"{step['layers']} layers. A pass runs through them all and gives one token, and "
                "the next pass has to wait for it.",
            )
        ],
        "The tapped layers": [
            _beat(
                "taps",
                "The target has already worked out a lot about this text. The drafter, a far "
                f"smaller model, borrows that: it reads the output of the {len(step['taps'])} "
                "orange layers for every token so far.",
            )
        ],
        "A block of masks": [
            _beat(
                "block",
                f"The drafter gets the newest token, called the anchor, and {slots} blanks, called "
                "masks. Each mask holds a slot for a future token. All slots go down through the "
                "drafter's layers together, in one pass.",
            ),
            _beat(
                "layers",
                "Each box shows what its slot would predict if the drafter stopped after that "
                "layer. The green bar is how sure it is. Noise at first, the guesses sharpen layer "
                "by layer.",
            ),
        ],
        "The convolution": [
            _beat(
                "convolution",
                "DFlash2's first idea: in every layer, each slot mixes in a little of its left "
                "neighbour. The pink arrows are that convolution, and each figure is the share "
                "that the slot took from its neighbour in this step.",
            ),
            _beat(
                "convolution",
                f"With the arrows switched off, this answer takes {ablated} passes instead of "
                f"{whole}, so this drafter has learned to lean on them. Yet a drafter this small "
                "does about as well if it is trained without them.",
            ),
        ],
        "Candidates": [
            _beat(
                "candidates",
                f"Each slot keeps its {step['k']} likeliest tokens as candidates; here are the top "
                f"{len(step['candidates'][0])}. No slot knows what its neighbour will pick, so the "
                f"top row stumbles: “{top_row}”.",
            )
        ],
        "Transition scores": [
            _beat(
                "transition",
                "DFlash2's second idea is the selector. It scores how well a candidate follows "
                f"one in the slot before. After “{path[turn - 1]}” it gives “{path[turn]}” "
                f"{chances[ranks[turn]]:.1%}, and “{step['candidates'][turn][0]['token']}” "
                f"{chances[0]:.1%}. A line is one such transition: the thicker, the likelier.",
            ),
            _beat(
                "transitions",
                "The selector scores every pair of neighbouring candidates at once, which takes "
                "far less time than a pass of the drafter. Only the likelier ones are drawn.",
            ),
        ],
        "The walk": [
            _beat(
                "walk",
                "Start at the anchor, and always take the thickest line. The outlined tokens are "
                "the draft. It leaves the top row where another token fits better: "
                f"“{' '.join(path)}”.",
            )
        ],
        "The verify": [
            _beat(
                "verify",
                "Now the target reads the whole draft in one pass, which costs little more than "
                "reading one token. Under each draft is the token that the target itself would "
                "have written there.",
            ),
            _beat(
                "verdict",
                "Drafts are accepted (✓) up to the first that differs (✕). That is the accept "
                f"point. The target's own “{step['wanted'][accepted]}” takes the place of "
                f"“{path[accepted]}”. So one pass gave {accepted + 1} tokens, all as the target "
                "would write them.",
            ),
        ],
    }


def _guessing_beats(rounds: int) -> list[ViewModel]:
    ask = (
        "Read the text so far, and then the drafts. How many will the target accept, counting from "
        "the left? Press a number, or take a show of hands and go on. ↵ is a new line, and ␣ a "
        "space."
    )
    beats = []
    for number in range(rounds):
        beats.append(_beat("ask", ask, round=number))
        beats.append(_beat("tell", round=number))
    return beats


_SAMPLER_BEATS = [
    _beat(
        "start",
        "So far the target always took its likeliest token. It may instead draw one at random, "
        "with the orange chances, p. The drafter has other chances, q, in grey. Won't its drafts "
        "change the text?",
    ),
    _beat("drafted", story="accepted"),
    _beat("judged", story="accepted"),
    _beat("drafted", story="rejected"),
    _beat("judged", story="rejected"),
    _beat("replaced", story="rejected"),
    _beat("many", count=100),
    _beat("many", count=10_000),
]


def _cost_beats() -> list[ViewModel]:
    def beat(batch: int, length: float, text: str, cheaper: int = 1) -> ViewModel:
        return _beat("costs", text, batch=batch, length=length, cheaper=cheaper)

    lengths = published.POOLED_LENGTH  # by batch size, as are the speeds
    speeds = published.SPEED_UP
    prose = example("prose")
    hard = round((len(prose.output.token_ids) - 1) / len(prose.steps), 2)
    return [
        beat(
            1,
            lengths[1],
            "A GPU spends most of a pass fetching the target's weights, however many tokens it "
            "reads. So with one request, verifying a draft is almost free. The published "
            f"speed-up is {speeds[1]:.2f}×.",
        ),
        beat(
            32,
            lengths[32],
            "A server answers a batch of requests in each pass. They share the weights, but each "
            "has its own drafts to verify. At 32 requests that is no longer free, and the "
            f"published speed-up falls to {speeds[32]:.2f}×.",
        ),
        beat(
            32,
            lengths[32],
            "Suppose that a chip did its arithmetic four times faster on the drafts. Verifying "
            "would shrink again, and much of the speed-up would come back.",
            cheaper=4,
        ),
        beat(
            32,
            hard,
            f"On hard text few drafts are accepted: our small drafter gets {hard} tokens a pass on "
            "prose. The drafts cost as much as before, so here speculation loses. Move the "
            "sliders to find where it breaks even.",
        ),
    ]

"""What the demo drafter does with its convolution on and off, as recorded for the lesson.

"Off" is `--ablate convolution`: in every convolution, the weights for the neighbour are zero.
`dflash2-lens examples` records the steps, and benchmarks/convolution.py the counts.
"""

from pydantic import BaseModel

from tracing.bundled.assets import asset
from tracing.format.trace import Token

EXAMPLE = "arithmetic"  # the example whose steps are drafted again
# Among the bundled examples.
STEPS_FILE = "convolution/steps.json"
COUNTS_FILE = "convolution/counts.json"
DECIMALS = 2  # of the steps' figures


class Guess(BaseModel):
    """A token, and the chance that a slot gives it before the selector."""

    token: int
    p: float


class Channel(BaseModel):
    """One channel of one slot. `mixed` is the sum of the two values, each times its weight."""

    number: int
    own_value: float
    own_weight: float
    neighbour_value: float
    neighbour_weight: float
    mixed: float


class Block(BaseModel):
    """One pass of the drafter."""

    guesses: list[list[Guess]]  # each slot's likeliest tokens, best first
    states: list[list[float]]  # the first channels of the anchor's row and each slot's
    channels: list[Channel]  # of the step's `slot`


class ShownStep(BaseModel):
    """One step, drafted with the convolution and without it."""

    position: int  # the anchor's
    slot: int  # the one that repeats its neighbour's token
    on: Block
    off: Block


class ShownSteps(BaseModel):
    layer: int  # the drafter's. States and channels are those of the convolution before its MLP.
    mended: ShownStep  # a repeat that the convolution prevents
    unmended: ShownStep  # a repeat that it leaves to the selector
    tokens: dict[int, Token]


class Drafting(BaseModel):
    """One drafter's counts. Each list has an entry for each answer."""

    steps: list[int]
    slots: list[int]  # those that have a slot to their left
    repeats: list[int]  # of those, the ones whose likeliest token is also that slot's


class Counts(BaseModel):
    """The same greedy answers, drafted with the convolution and without it."""

    tokens: list[int]  # of each answer, after its first, which no step gives
    repeats: list[int]  # of those, the ones that are the same as the token before
    on: Drafting
    off: Drafting


class CountsBySet(BaseModel):
    """The counts on two sets of prompts that the drafter was not trained on."""

    gsm8k: Counts
    general: Counts


def shown_steps() -> ShownSteps:
    return ShownSteps.model_validate_json(asset("examples", STEPS_FILE).read_bytes())


def counts_by_set() -> CountsBySet:
    return CountsBySet.model_validate_json(asset("examples", COUNTS_FILE).read_bytes())

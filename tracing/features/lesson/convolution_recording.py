"""Choosing and recording the steps that the chapter on the convolution shows."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dflash2 import atomic
from tracing.bundled.convolution import (
    DECIMALS,
    STEPS_FILE,
    Block,
    Channel,
    Guess,
    ShownStep,
    ShownSteps,
)
from tracing.engines.interface import Progress
from tracing.engines.model_cache import MODELS
from tracing.format.consistency import matching_prefix
from tracing.format.trace import Trace
from tracing.request.options import options_from

if TYPE_CHECKING:
    from dflash2.known_text.channel_readings import Mixing

_GUESSES = 2  # kept for each slot
_STATE_CHANNELS = 12  # kept for each row, to draw it
_WORKED_CHANNELS = 3


class _Pass(NamedTuple):
    """One pass of the drafter."""

    guesses: list[list[Guess]]
    mixing: "Mixing"

    @property
    def likeliest(self) -> list[int]:
        return [slot[0].token for slot in self.guesses]


class _Step(NamedTuple):
    """One step of the trace, drafted with the convolution and without it."""

    position: int
    wanted: list[int]  # the text at its slots
    on: _Pass
    off: _Pass

    def right(self, tokens: list[int]) -> int:
        """How many of these tokens are right, from the left."""
        return matching_prefix(tokens, self.wanted)

    def goes_wrong_by_repeating(self, tokens: list[int]) -> bool:
        slot = self.right(tokens)
        return 0 < slot < len(self.wanted) and tokens[slot] == tokens[slot - 1]


def save_convolution_steps(trace: Trace, folder: Path, progress: Progress) -> None:
    """Draft a trace's steps with the convolution and without it, and save the two to show."""
    layer = trace.run.drafter_settings["num_hidden_layers"] // 2
    passes_off = _draft_again(trace, layer, "convolution", progress)
    passes_on = _draft_again(trace, layer, None, progress)
    steps = []
    for position, on in passes_on.items():
        wanted = trace.text_ids[position + 1 : position + 1 + len(on.guesses)]
        steps.append(_Step(position, wanted, on, passes_off[position]))
    # Of steps that are equally good, `max` gives the first.
    mended = max(steps, key=_convolution_mends_a_repeat)
    unmended = max(steps, key=_selector_mends_a_repeat)
    passes = (mended.on, mended.off, unmended.on, unmended.off)
    guessed = {guess.token for drafted in passes for slot in drafted.guesses for guess in slot}
    with MODELS.pytorch(options_from(trace, {}), progress) as engine:
        tokens = {token: engine.chat.token(token) for token in sorted(guessed)}
    shown = ShownSteps(
        layer=layer,
        mended=_shown_step(mended, mended.off),
        unmended=_shown_step(unmended, unmended.on),
        tokens=tokens,
    )
    atomic.write(folder / STEPS_FILE, f"{shown.model_dump_json()}\n".encode())


def _draft_again(
    trace: Trace, layer: int, ablate: str | None, progress: Progress
) -> dict[int, _Pass]:
    """A pass for each step that drafted, by its anchor's position."""
    from dflash2.known_text.channel_readings import watch_mixing
    from dflash2.known_text.teacher_forcing import TeacherForcing
    from dflash2.model.convolution import Convolution

    passes = {}
    with MODELS.pytorch(options_from(trace, {"ablate": ablate}), progress) as engine:
        assert engine.proposer is not None and engine.drafter is not None
        convolution = engine.drafter.layers[layer].mlp_conv
        assert isinstance(convolution, Convolution)
        prompt_length = len(trace.prompt.token_ids)
        forcing = TeacherForcing(
            engine.target, engine.proposer, trace.text_ids, prompt_length, selector=True
        )
        for step in trace.steps:
            if not step.path:
                continue
            mixing = watch_mixing(forcing, convolution, step.position, len(step.path))
            p, columns = mixing.logits.float().softmax(-1).topk(_GUESSES)
            slots = zip(engine.drafter.token_ids(columns).tolist(), p.tolist(), strict=True)
            passes[step.position] = _Pass([_guesses(*slot) for slot in slots], mixing)
    return passes


def _guesses(tokens: list[int], chances: list[float]) -> list[Guess]:
    pairs = zip(tokens, chances, strict=True)
    return [Guess(token=token, p=round(p, DECIMALS)) for token, p in pairs]


def _convolution_mends_a_repeat(step: _Step) -> bool:
    mends = step.right(step.on.likeliest) > step.right(step.off.likeliest)
    return mends and step.goes_wrong_by_repeating(step.off.likeliest)


def _selector_mends_a_repeat(step: _Step) -> bool:
    mends = step.right(step.on.mixing.draft.path.tolist()) > step.right(step.on.likeliest)
    return mends and step.goes_wrong_by_repeating(step.on.likeliest)


def _shown_step(step: _Step, repeating: _Pass) -> ShownStep:
    """A step as it is saved, round the slot at which the `repeating` pass first goes wrong."""
    slot = min(step.right(repeating.likeliest), len(repeating.guesses) - 1)
    channels_on = _channels(step.on.mixing, slot)
    channels_off = _channels(step.off.mixing, slot)
    # Shown are those that take most from the neighbour, if rounding does not spoil their sums.
    pairs = [
        (on, off)
        for on, off in zip(channels_on, channels_off, strict=True)
        if _adds_up(on) and _adds_up(off)
    ]
    pairs.sort(key=lambda pair: -abs(pair[0].neighbour_value * pair[0].neighbour_weight))
    worked = sorted(pairs[:_WORKED_CHANNELS], key=lambda pair: pair[0].number)
    return ShownStep(
        position=step.position,
        slot=slot,
        on=_block(step.on, [on for on, _ in worked]),
        off=_block(step.off, [off for _, off in worked]),
    )


def _block(drafted: _Pass, channels: list[Channel]) -> Block:
    states = drafted.mixing.states[:, :_STATE_CHANNELS].tolist()
    rounded = [[round(value, DECIMALS) for value in row] for row in states]
    return Block(guesses=drafted.guesses, states=rounded, channels=channels)


def _channels(mixing: "Mixing", slot: int) -> list[Channel]:
    """Every channel of one slot, rounded."""
    row = slot + 1  # after the anchor's
    columns = {
        "own_value": mixing.states[row].tolist(),
        "own_weight": mixing.weights[row, 0].tolist(),
        "neighbour_value": mixing.states[row - 1].tolist(),
        "neighbour_weight": mixing.weights[row, 1].tolist(),
        "mixed": mixing.mixed[row].tolist(),
    }
    channels = []
    for number in range(mixing.states.shape[-1]):
        figures = {name: round(values[number], DECIMALS) for name, values in columns.items()}
        channels.append(Channel(number=number, **figures))
    return channels


def _adds_up(channel: Channel) -> bool:
    """Whether a student who works out the sum from the rounded figures gets the one shown."""
    own_term = channel.own_value * channel.own_weight
    neighbour_term = channel.neighbour_value * channel.neighbour_weight
    rounded_first = round(own_term, DECIMALS) + round(neighbour_term, DECIMALS)
    sums = (own_term + neighbour_term, rounded_first)
    return all(round(total, DECIMALS) == channel.mixed for total in sums)

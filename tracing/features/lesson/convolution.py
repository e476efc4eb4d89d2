"""The chapter on the convolution: the problem, the sum that mends it, and what it leaves."""

from dflash2.english import in_a_sentence
from tracing.bundled.convolution import EXAMPLE, Block, ShownStep, counts_by_set, shown_steps
from tracing.bundled.gallery import example
from tracing.features.lesson.beats import beat, chapter
from tracing.features.lesson.convolution_figures import Figures, figures
from tracing.features.lesson.words import text_before, word
from tracing.format.consistency import matching_prefix
from tracing.format.trace import Trace
from tracing.report.view import ViewModel


def scene() -> ViewModel:
    """The numbers, as a `Convolution` of assets/viewer/types/lesson_convolution.d.ts."""
    shown = shown_steps()
    counts = counts_by_set()
    recorded = example(EXAMPLE)
    trace = recorded.model_copy(update={"tokens": shown.tokens | recorded.tokens})
    return {
        "channels": trace.run.drafter_settings["hidden_size"],
        "layer": shown.layer,
        "mended": _step_view(trace, shown.mended),
        "unmended": _step_view(trace, shown.unmended),
        "sets": [
            _set_view("maths questions", figures(counts.gsm8k)),
            _set_view("general prompts", figures(counts.general)),
        ],
    }


def _step_view(trace: Trace, step: ShownStep) -> ViewModel:
    first = step.position + 1
    wanted = trace.text_ids[first : first + len(step.on.guesses)]
    return {
        "before": text_before(trace, step.position),
        "anchor": word(trace, trace.text_ids[step.position]),
        "wanted": [word(trace, token) for token in wanted],
        "slot": step.slot,
        "on": _block_view(trace, step.on, wanted),
        "off": _block_view(trace, step.off, wanted),
    }


def _block_view(trace: Trace, block: Block, wanted: list[int]) -> ViewModel:
    likeliest = [guesses[0].token for guesses in block.guesses]
    return {
        "guesses": [
            [{"token": word(trace, guess.token), "p": guess.p} for guess in guesses]
            for guesses in block.guesses
        ],
        "right": matching_prefix(likeliest, wanted),
        "repeats": repeating_slots(likeliest, wanted),
        "skips": skipping_slots(likeliest, wanted),
        "states": block.states,
        "channels": [channel.model_dump() for channel in block.channels],
    }


def repeating_slots(guesses: list[int], wanted: list[int]) -> list[int]:
    """The slots that guess the same token as their neighbour, where the text has no such pair."""
    return [
        slot
        for slot in range(1, len(guesses))
        if guesses[slot] == guesses[slot - 1] and wanted[slot] != wanted[slot - 1]
    ]


def skipping_slots(guesses: list[int], wanted: list[int]) -> list[int]:
    """The slots whose wanted token is left out: no slot guesses it, but a later one is guessed.

    A slot that guesses a token from outside the text has replaced its token, and not skipped it.
    """
    slots = []
    for slot, token in enumerate(wanted):
        goes_on = any(later in guesses for later in wanted[slot + 1 :])
        if token not in guesses and guesses[slot] in wanted and goes_on:
            slots.append(slot)
    return slots


def _set_view(noun: str, measured: Figures) -> ViewModel:
    return {
        "name": f"{measured.prompts} {noun}",
        "gain": measured.gain,
        "gainInterval": list(measured.gain_interval),
        "on": {"length": measured.length_on, "repeats": measured.repeats_on},
        "off": {"length": measured.length_off, "repeats": measured.repeats_off},
    }


def chapters(convolution: ViewModel) -> list[ViewModel]:
    """The switch turns to the beat with the other setting, so the words always fit the picture."""
    mended = convolution["mended"]
    channels = convolution["channels"]
    beats = [
        beat("guesses", _problem(mended), convolution="off", switchTurns=1),
        beat("guesses", _remedy(mended, channels), convolution="on", switchTurns=-1),
        beat("channels", _sum(mended, channels), convolution="on", switchTurns=1),
        beat("channels", _switching_off(mended), convolution="off", switchTurns=-1),
        beat("prompts", _over_many_prompts(convolution["sets"])),
        beat("picking", _what_is_left(convolution["unmended"]), convolution="on"),
    ]
    return [chapter("The convolution", "convolution", beats)]


def _problem(step: ViewModel) -> str:
    off = step["off"]
    repeated = in_a_sentence(f"“{off['guesses'][slot][0]['token']}”" for slot in off["repeats"])
    skipped = in_a_sentence(f"“{step['wanted'][slot]}”" for slot in off["skips"])
    return (
        "Slots that all guess at once can lose their place. We chose this step of the race's "
        "answer to show that. DFlash2's first idea, the convolution, is switched off. The slots "
        f"repeat {repeated}, and skip {skipped}."
    )


def _remedy(step: ViewModel, channels: int) -> str:
    return (
        f"Switch it on. Inside the drafter, a slot is a list of {channels} numbers: its hidden "
        "state. In every layer the convolution (pink) mixes in the state of its neighbour, the "
        f"slot before it. Now no slot repeats, and the first {step['on']['right']} guesses are "
        "right (blue)."
    )


def _sum(step: ViewModel, channels: int) -> str:
    return (
        f"Each of the {channels} numbers is a channel. In each, slot {step['slot']} multiplies its "
        "neighbour's value by one weight and its own by another, and adds the two. The slot "
        "chooses both weights, from its hidden state. The layer then works on the sums."
    )


def _switching_off(step: ViewModel) -> str:
    slot = step["slot"]
    on = step["on"]["guesses"][slot][0]
    off = step["off"]["guesses"][slot][0]
    return (
        "Switch it off again: the neighbour's weight is set to 0. That is done in every layer, so "
        f"the other numbers shift too. Slot {slot} was {on['p']:.0%} sure of the right token. Now "
        f"it is {off['p']:.0%} sure of “{off['token']}”, which is its neighbour's token."
    )


def _over_many_prompts(sets: list[ViewModel]) -> str:
    maths, general = sets
    return (
        f"One chosen step proves little, so we drafted the answers to {maths['name']} and "
        f"{general['name']} both ways. With the convolution fewer slots repeat, and a step gives "
        f"{maths['gain']:.2f} more tokens on maths, and {general['gain']:.2f} "
        "more on general text."
    )


def _what_is_left(step: ViewModel) -> str:
    slot = step["slot"]
    repeated, second = step["on"]["guesses"][slot]
    return (
        "Repeats remain, because the convolution mixes hidden states, before any token is picked. "
        f"In this later step slot {slot} is torn between “{repeated['token']}” and "
        f"“{second['token']}”, and cannot know that slot {slot - 1} picks “{repeated['token']}”. "
        "That takes the second idea: the selector."
    )

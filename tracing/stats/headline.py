"""What must be said beside an acceptance length that is not simply the mean of the steps shown."""

from typing import Literal

from dflash2.english import counted
from tracing.format.trace import Excerpt
from tracing.runs.tables.trace_set import TraceSet

LengthOf = Literal["these traces", "the whole trace", "the chosen steps"]
ESTIMATE = (
    "The replay's tokens a step are an estimate: its steps start where the original run's did, and "
    "a real run would start them elsewhere. Replay the source again for the real figure."
)
GREEDY_DRAFTS = (
    "The text was sampled, and a replay drafts greedily. So its tokens a step are those of a run "
    "with greedy drafts that wrote this text."
)


def has_estimate(traces: TraceSet) -> bool:
    """Whether the acceptance length is an estimate, since a replay lacks its own steps."""
    return any(header.tally.estimate for header in traces.headers)


def length_notes(traces: TraceSet) -> list[str]:
    """All that must be said of replays where their acceptance length stands beside their steps."""
    notes = replay_notes(traces)
    if other_anchors := other_anchors_note(traces):
        notes.append(other_anchors)
    return notes


def replay_notes(traces: TraceSet) -> list[str]:
    """What the acceptance length of the replays among these traces is a figure of."""
    replays = [header for header in traces.headers if header.kind == "replay"]
    notes = []
    if has_estimate(traces):
        notes.append(ESTIMATE)
    if any(header.run.sampling.temperature > 0 for header in replays):
        notes.append(GREEDY_DRAFTS)
    return notes


def other_anchors_note(traces: TraceSet) -> str:
    """Why a replay's recorded steps do not average to its acceptance length; empty if they do."""
    numbers = [
        number
        for number, header in enumerate(traces.headers)
        if header.own_steps is not None and not header.excerpt
    ]
    if not numbers:
        return ""
    replays = traces.only(numbers)
    recorded = replays.steps("length").length.tolist()
    own_steps = [length for header in replays.headers for length in header.own_steps or ()]
    if own_steps == recorded:
        return ""
    return (
        f"The replay's tokens a step are from the {counted(len(own_steps), 'step')} that its "
        "drafter takes by itself. Its lattices, charts and rates are from the "
        f"{counted(len(recorded), 'step')} drafted at the source's anchors: these start where the "
        "original run's steps did, so that the two can be compared."
    )


def excerpt_notes(traces: TraceSet) -> list[str]:
    """What is known of the whole traces that the excerpts among these were cut from."""
    excerpts = [header.excerpt for header in traces.headers if header.excerpt]
    if not excerpts:
        return []
    if len(traces) == 1:
        return [excerpt_note(excerpts[0], traces.headers[0].steps)]
    note = f"Excerpts are among these traces ({len(excerpts)} of {len(traces)})."
    if unknown := sum(excerpt.whole is None for excerpt in excerpts):
        note += f" For {unknown}, the whole trace is unknown, and only the chosen steps count."
    if unknown < len(excerpts):
        note += " Of a whole trace, an excerpt holds only its acceptance length and its verdict."
    return [note]


def excerpt_note(excerpt: Excerpt, steps: int) -> str:
    """Say which steps an excerpt holds, and what is known of the whole trace."""
    whole = counted(excerpt.steps, "step")
    place = f"An excerpt: {steps:,} of {whole}, from step {excerpt.first_step:,}."
    if excerpt.whole is None:
        return (
            f"{place} The whole trace's acceptance length and verdict are unknown. Every figure "
            "is of the chosen steps alone."
        )
    tally = excerpt.whole.tally
    about = "about " if tally.estimate else ""
    return (
        f"{place} The whole trace gives {about}{tally.length:.2f} tokens a step. Every other "
        "figure is of the chosen steps alone."
    )


def length_of(traces: TraceSet) -> LengthOf:
    """What the acceptance length is of. Only for excerpts is that not simply these traces."""
    excerpts = [header.excerpt for header in traces.headers if header.excerpt]
    if len(excerpts) < len(traces):
        return "these traces"
    if all(excerpt.whole for excerpt in excerpts):
        return "the whole trace"
    return "the chosen steps"

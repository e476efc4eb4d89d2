"""What can be said from an engine's counters alone."""

from collections.abc import Iterator

from dflash2.advice import Advice
from tracing.counters.pooling import pool
from tracing.counters.readings import CounterFile
from tracing.features.doctor.checks.acceptance import first_late_slot
from tracing.features.doctor.finding import ENOUGH, Finding
from tracing.features.servers import summarize_counters
from tracing.features.servers.counter_summary import accepted_a_step, length_of
from tracing.mentions import REPLAY_LOG
from tracing.stats.intervals import interval

_LOW_LENGTH = 1.3  # tokens a step
_GREAT_DROP = 0.7  # the share of the early accepted drafts a step that is left
_FEWEST_IN_A_THIRD = 3  # readings


def diagnose_counters(file: CounterFile) -> Iterator[Finding]:
    """Yield the findings on one file of counters. The last says how little counters can tell."""
    summary = summarize_counters(file)
    length = summary.acceptance_length
    rate = summary.acceptance_rate
    enough = summary.steps is None or summary.steps >= ENOUGH
    figures = f"{file.engine} gives {length:.2f} tokens a step in {file.name}"
    figures += "." if rate is None else f", and accepts {rate:.1%} of its drafts."
    if file.form == "responses":
        next_step = Advice("Replay this file with the server's own models: ", REPLAY_LOG, ".")
    else:
        next_step = Advice(
            "Collect requests and answers (`dflash2-lens trace --server URL --prompts FILE`), and "
            "replay them with the server's own models (",
            REPLAY_LOG,
            ").",
        )
    if enough and length < _LOW_LENGTH:
        advice = "Drafting this poorly is likely slower than none. " + next_step
        yield Finding("low-acceptance", "warning", figures, advice)
    yield from _drop(file)
    first = first_late_slot(summary.survival)
    if enough and first is not None:
        text = f"From slot {first} on, a draft survives in under 5% of steps in {file.name}."
        yield Finding("late-slots", "note", text, "Fewer drafts a step may be faster.")
    yield Finding(
        "counters-only",
        "note",
        f"{figures} Counters hold no text, so they cannot tell whether the engine, the drafter or "
        "the traffic sets that figure.",
        next_step,
    )


def _drop(file: CounterFile) -> Iterator[Finding]:
    """Warn if acceptance in the last third of the readings is far below that in the first."""
    third = len(file.readings) // 3
    if third < _FEWEST_IN_A_THIRD:
        return
    first_third = file.readings[:third]
    last_third = file.readings[-third:]
    early = accepted_a_step(first_third)
    late = accepted_a_step(last_third)
    assert early is not None and late is not None
    spread = interval(late - early)
    if late.value < _GREAT_DROP * early.value and (spread is None or spread[1] < 0):
        before = length_of(pool(first_third))
        after = length_of(pool(last_third))
        yield Finding(
            "acceptance-drop",
            "warning",
            f"A step gives {before:.2f} tokens in the first third of {file.name}, and {after:.2f} "
            "in the last.",
            "Look for what changed: the traffic, the length of the contexts, or the server.",
        )

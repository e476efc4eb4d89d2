"""What can be said from an engine's counters alone."""

from collections.abc import Iterator

from dflash2.advice import Advice
from tracing.counters.pooling import pool
from tracing.counters.readings import CounterFile
from tracing.features.doctor.checks.acceptance import first_late_slot
from tracing.features.doctor.finding import ENOUGH, Finding
from tracing.features.servers import CounterSummary, summarize_counters
from tracing.features.servers.counter_report import differing_engine_length
from tracing.features.servers.counter_signs import possible_loop, unlike_groups
from tracing.features.servers.counter_summary import accepted_a_step, notes_on_reading
from tracing.mentions import REPLAY_LOG
from tracing.stats.intervals import interval

_LOW_LENGTH = 1.3  # tokens a step
_GREAT_DROP = 0.7  # the share of the early accepted drafts a step that is left
_FEWEST_IN_A_THIRD = 3  # readings


def diagnose_counters(file: CounterFile) -> Iterator[Finding]:
    """Yield the findings on one file of counters. The last says how little counters can tell."""
    summary = summarize_counters(file)
    length = summary.acceptance_length
    enough = summary.steps is None or summary.steps >= ENOUGH
    figures = _figures(summary)
    if file.form == "responses":
        next_step = Advice("To replay this file on the server's own models, use ", REPLAY_LOG, ".")
    else:
        next_step = Advice(
            "Collect some of the server's answers with `dflash2-lens trace --server URL --prompts "
            "FILE`. To replay them on the server's own models, use ",
            REPLAY_LOG,
            ".",
        )
    if enough and length is not None and length < _LOW_LENGTH:
        advice = "At this rate the server is probably slower than with no drafter. " + next_step
        yield Finding("low-acceptance", "warning", figures, advice)
    yield from _drop(file)
    yield from _signs(file)
    if enough:
        yield from _late_slots(summary)
    if notes := notes_on_reading(file):
        evidence = f"{file.name}: {' '.join(notes)}"
        yield Finding("counter-notes", "note", evidence, "Read its figures with that in mind.")
    yield Finding(
        "counters-only",
        "note",
        f"{figures} Counters hold no text, so they cannot tell whether that is due to the engine, "
        "the drafter or the prompts.",
        next_step,
    )


def _figures(summary: CounterSummary) -> str:
    """The headline figures in a sentence or two, each with whose it is."""
    engine = summary.engine
    length = summary.acceptance_length
    if length is None:
        text = f"In {summary.file}, {engine} gives an unknown number of tokens a step"
    elif summary.over_all_steps:
        text = f"In {summary.file}, {engine} gives {length:.2f} tokens a step"
    else:
        text = (
            f"In {summary.file}, {engine} gives {length:.2f} tokens a step in the steps that "
            "drafted"
        )
    rate = summary.acceptance_rate
    if rate is None:
        text += "."
    elif rate == summary.engine_rate:
        text += f", and reports an acceptance rate of {rate:.1%}."
    else:
        text += f", and accepts {rate:.1%} of its drafts."
    if engine_length := differing_engine_length(summary):
        text += (
            f" It reports {engine_length:.2f} tokens a step itself, counting only the steps that "
            "drafted."
        )
    return text


def _signs(file: CounterFile) -> Iterator[Finding]:
    """Tell of groups that differ, and of a loop. Only one server's ranks ought to be alike."""
    if unlike := unlike_groups(file):
        evidence = f"{file.name}: {unlike}"
        if all(name.startswith("rank ") for name in file.groups):
            advice = (
                "All ranks should draft alike. Check that each loaded the drafter, and gets "
                "similar prompts."
            )
            yield Finding("parts-differ", "warning", evidence, advice)
        else:
            yield Finding("parts-differ", "note", evidence, "Judge each by its own figure.")
    if loop := possible_loop(file):
        advice = (
            "Read the answers from that time. If they repeat themselves, the rise is no real gain."
        )
        yield Finding("may-loop", "note", f"{file.name}: {loop}", advice)


def _late_slots(summary: CounterSummary) -> Iterator[Finding]:
    """Note the slots that hardly survive. A step that drafts nothing costs none of them."""
    drafting_share = 1.0
    if summary.steps and summary.drafting_steps:
        drafting_share = summary.drafting_steps / summary.steps
    first = first_late_slot([share / drafting_share for share in summary.survival])
    if first is not None:
        text = (
            f"In {summary.file}, the drafts from slot {first} on are accepted in under 5% of the "
            "steps."
        )
        yield Finding(
            "late-slots",
            "note",
            text,
            "Those drafts take time to verify, and add few tokens. Try fewer drafts a step.",
        )


def _drop(file: CounterFile) -> Iterator[Finding]:
    """Warn if acceptance in the last third of the readings is far below that in the first."""
    third = len(file.readings) // 3
    if third < _FEWEST_IN_A_THIRD or file.basis == "no steps":
        return
    first_third = file.readings[:third]
    last_third = file.readings[-third:]
    early = accepted_a_step(first_third)
    late = accepted_a_step(last_third)
    assert early is not None and late is not None
    spread = interval(late - early)
    if late.value < _GREAT_DROP * early.value and (spread is None or spread[1] < 0):
        before = pool(first_third).length
        after = pool(last_third).length
        yield Finding(
            "acceptance-drop",
            "warning",
            f"A step gives {before:.2f} tokens in the first third of {file.name}, and {after:.2f} "
            "in the last.",
            "Look for what changed: the prompts, the length of the contexts, or the server.",
        )

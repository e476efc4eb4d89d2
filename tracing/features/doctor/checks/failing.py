"""Signs of a failing drafter that one trace shows, whatever its text. They need no model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from dflash2.advice import Advice, Use
from dflash2.english import counted
from tracing.features.doctor.experiment import LONG_CONTEXT
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding, steps_in
from tracing.mentions import EXACT_WHATIF, PROBE
from tracing.runs.methods import drafts_a_block
from tracing.runs.tables.header import Header

FAILING_CODES = ("low-acceptance", "weak-candidates")  # they show that a drafter fails, not why
FEWEST_PREDICTABLE = 8
SOUND_SHARE = 0.6  # of predictable tokens that a sound drafter gets
CHANCE = 0.02  # below which a sound drafter's bad luck does not explain a low share
FAILING_SHARE = 0.35  # On text that it never saw, a sound drafter often has only 40 to 50%.
HARDLY_ANY = 0.2  # of steps that accept a draft
SHIFT_COLUMNS = ("slot", "drafted_id", "committed_id")
_SHIFTED_SLOTS = 3  # the first slots, in which a shift is looked for
_SHIFTED_SHARE = 0.2  # of their drafts must equal a neighbour's token,
_SHIFTED_LEAD = 2  # and so many times as many as equal their own
LOOKUP_LEAD = 1.1  # times the steps that lookup would take


def low_acceptance(evidence: Evidence) -> Iterator[Finding]:
    """Report a drafter that misses predictable tokens, or whose drafts are hardly ever accepted.

    Hard text has few predictable tokens, but a sound drafter still gets most of them.
    """
    easy = evidence.predictable
    right = int(easy.drafted_favourite.sum())
    steps = evidence.trained(evidence.steps)
    accepting = (steps.accepted > 0).mean()
    hardly_any = len(steps) >= ENOUGH and accepting < HARDLY_ANY
    has_enough = len(easy) >= FEWEST_PREDICTABLE
    if has_enough and chance_of_at_most(right, len(easy), SOUND_SHARE) < CHANCE:
        text = (
            f"The drafter guessed {right:,} of the {len(easy):,} tokens that the target was over "
            "80% sure of. On familiar text a healthy drafter guesses most of them."
        )
        bars = (("Guessed, of the tokens that the target was sure of", right / len(easy)),)
        where = steps_in(easy[~easy.drafted_favourite])
    elif hardly_any:
        text = f"A draft was accepted in {(steps.accepted > 0).sum():,} of {len(steps):,} steps."
        bars = (("Steps that accept a draft", accepting),)
        where = steps_in(steps[steps.accepted == 0])
    else:
        return
    fails = hardly_any or right < FAILING_SHARE * len(easy)
    yield Finding(
        "low-acceptance",
        "warning" if fails else "note",
        text,
        evidence.how_to_tell_a_fault,
        bars,
        where,
        after_probe="A fault or unfamiliar text can cause this. See what the probe found.",
    )
    shortest_context = int(steps.position.min())
    if shortest_context > LONG_CONTEXT and not any(shifted_block(evidence)):
        advice = "Try a short prompt."
        if evidence.can_probe:
            advice = Advice(
                "Try a short prompt, or use ",
                PROBE,
                ", which tries the drafter on a shorter context.",
            )
        yield Finding(
            "context-length",
            "warning",
            f"Every step has over {shortest_context:,} tokens of context, which may be more than "
            "this drafter works with.",
            advice,
            after_probe="Try a short prompt.",
        )


def chance_of_at_most(count: int, total: int, share: float) -> float:
    """The binomial chance of `count` or fewer."""
    from scipy.special import bdtr  # slow to import, and few commands need it

    return float(bdtr(count, total, share))


def shifted_block(evidence: Evidence) -> Iterator[Finding]:
    """Warn if the drafts match the token before or after their place, rather than their own."""
    slots = evidence.trained(evidence.traces.slots(*SHIFT_COLUMNS))
    for finding, side in shifts_in(slots):
        advice = _on_a_shift(evidence, drafts_are_early=side == "later")
        after_probe = "The block is laid out differently than in training."
        yield replace(finding, advice=advice, after_probe=after_probe)


def shifts_in(slots: pd.DataFrame) -> Iterator[tuple[Finding, str]]:
    """Yield a warning, as yet without advice, for each side on which these drafts belong.

    With it comes that side: "earlier" or "later". The slots have the `SHIFT_COLUMNS`.
    """
    by_step = slots.groupby(["trace", "step"]).committed_id
    early = (slots.slot < _SHIFTED_SLOTS) & slots.committed_id.notna()
    if early.sum() < ENOUGH:
        return
    is_right = slots.drafted_id == slots.committed_id
    in_place = is_right[early].mean()
    for side, shift in (("earlier", 1), ("later", -1)):
        neighbour = by_step.shift(shift)
        is_off = (slots.drafted_id == neighbour) & ~is_right  # the text may repeat a token
        hits = is_off[early & neighbour.notna()]
        if len(hits) >= ENOUGH and hits.mean() > max(_SHIFTED_SHARE, _SHIFTED_LEAD * in_place):
            finding = Finding(
                "block-layout",
                "warning",
                f"In the first slots, {hits.mean():.0%} of the drafts are the token that belongs "
                f"one place {side}, and {in_place:.0%} are the right token.",
                "",
                (
                    ("Drafts that are right", in_place),
                    (f"Drafts that belong one place {side}", hits.mean()),
                ),
                steps_in(slots.loc[hits.index[hits]]),
            )
            yield finding, side


def _on_a_shift(evidence: Evidence, drafts_are_early: bool) -> str:
    """The advice on drafts that are one slot off."""
    if not any(map(drafts_a_block, evidence.runs)):
        return "Check that the engine lines up the drafter's tokens and positions as in training."
    advice = Advice(
        "Try ",
        Use("overrides", {"sample_from_anchor": drafts_are_early}),
        ", since the block is laid out differently than in training.",
    )
    if evidence.can_probe:
        advice += Advice(" To confirm that, use ", PROBE, ".")
    return advice


def lookup_is_better(evidence: Evidence) -> Iterator[Finding]:
    """Note if n-gram lookup would take clearly fewer steps than the drafter did."""
    tokens, drafter_steps, lookup_steps = against_lookup(evidence.headers)
    if tokens < ENOUGH or drafter_steps <= LOOKUP_LEAD * lookup_steps:
        return
    advice = Advice(
        "Try n-gram lookup, with ",
        Use("drafter", "ngram"),
        f". It would take {counted(lookup_steps, 'step')} for this text, where the drafter took "
        f"{drafter_steps:,}.",
    )
    if evidence.can_draft_again:
        advice += Advice(" To try the two together, use ", EXACT_WHATIF, ".")
    yield Finding(
        "lookup-better",
        "note",
        f"N-gram lookup, which needs no model, would give {tokens / lookup_steps:.2f} "
        f"tokens a step on this text. The drafter gave {tokens / drafter_steps:.2f}.",
        advice,
    )


def against_lookup(headers: Sequence[Header]) -> tuple[int, int, int]:
    """The tokens of a drafter's real steps, those steps, and the steps of lookup.

    Runs of lookup itself, and of no drafter, do not count.
    """
    real = [
        header
        for header in headers
        if (header.run.has_weights or header.run.is_own_method)
        and (header.kind == "run" or header.logged)
    ]
    tokens = sum(header.tokens - 1 for header in real if header.steps)
    drafter_steps = sum(header.steps for header in real)
    lookup_steps = sum(header.lookup_steps for header in real)
    return tokens, drafter_steps, lookup_steps


CHECKS = (low_acceptance, shifted_block, lookup_is_better)

"""Signs of a failing drafter that one trace shows, whatever its text. They need no model."""

from collections.abc import Iterator

import numpy as np

from dflash2.advice import Advice, Use
from tracing.features.doctor.experiment import LONG_CONTEXT
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding, steps_in
from tracing.mentions import (
    PROBE,
)

FEWEST_PREDICTABLE = 8
_SOUND_SHARE, _CHANCE = 0.6, 0.02  # of predictable tokens, and of so few by luck
_FAILING_SHARE = 0.35  # On text that it never saw, a sound drafter often has only 40 to 50%.
_HARDLY_ANY = 0.2  # of steps that accept a draft
_SHIFTED_SLOTS, _CLEAR_LEAD = 3, 1.1
_PROBE = Advice("Run ", PROBE, ": its control prompts tell a broken drafter from unfamiliar text.")


def low_acceptance(evidence: Evidence) -> Iterator[Finding]:
    """Hard text has few predictable tokens, but a sound drafter still gets most of them."""
    easy, steps = evidence.predictable, evidence.trained(evidence.steps)
    right, some = int(easy.drafted_favourite.sum()), (steps.accepted > 0).mean()
    hardly_any = len(steps) >= ENOUGH and some < _HARDLY_ANY
    if len(easy) >= FEWEST_PREDICTABLE and _at_most(right, len(easy), _SOUND_SHARE) < _CHANCE:
        text = (
            f"Where the target was over 80% sure of its token, the drafter had it in {right} of "
            f"{len(easy)} slots. On familiar text a sound one has most."
        )
        bars = (("Predictable tokens drafted", right / len(easy)),)
        where = steps_in(easy[~easy.drafted_favourite])
    elif hardly_any:
        text = f"Only {(steps.accepted > 0).sum()} of {len(steps)} steps accepted any draft."
        bars, where = (("Steps that accept a draft", some),), steps_in(steps[steps.accepted == 0])
    else:
        return
    fails = hardly_any or right < _FAILING_SHARE * len(easy)
    yield Finding(
        "low-acceptance",
        "warning" if fails else "note",
        text,
        _PROBE,
        bars,
        where,
        after_probe="A fault or unfamiliar text can cause this. See what the probe found.",
    )
    if (first := int(steps.position.min())) > LONG_CONTEXT and not any(shifted_block(evidence)):
        yield Finding(
            "context-length",
            "warning",
            f"Every step has over {first:,} tokens of context, which may be more than this "
            "drafter works with.",
            Advice(
                "Try a short prompt, or run ", PROBE, ", which shows it only the context's end."
            ),
            after_probe="Try a short prompt.",
        )


def _at_most(count: int, total: int, share: float) -> float:
    """The binomial chance of `count` or fewer."""
    ks = np.arange(count)
    steps = np.log((total - ks) / (ks + 1) * share / (1 - share))
    return float(np.exp(total * np.log(1 - share) + np.append(0, steps.cumsum())).sum())


def shifted_block(evidence: Evidence) -> Iterator[Finding]:
    slots = evidence.trained(evidence.traces.slots("slot", "drafted_id", "committed_id"))
    by_step = slots.groupby(["trace", "step"]).committed_id
    early = (slots.slot < _SHIFTED_SLOTS) & slots.committed_id.notna()
    if early.sum() < ENOUGH:
        return
    own = (slots.drafted_id == slots.committed_id)[early].mean()
    for side, by in (("before", 1), ("after", -1)):
        other = by_step.shift(by)
        hits = (slots.drafted_id == other)[early & other.notna()]
        if len(hits) >= ENOUGH and hits.mean() > max(0.2, 2 * own):
            yield Finding(
                "block-layout",
                "warning",
                f"The drafts are one slot off: {hits.mean():.0%} of the first ones equal the token "
                f"{side} their place, and {own:.0%} their own.",
                Advice(
                    "The block is laid out otherwise than in training. Try ",
                    Use("overrides", {"sample_from_anchor": by == -1}),
                    ", which ",
                    PROBE,
                    " would confirm.",
                ),
                (("Equal to their own token", own), (f"Equal to the token {side}", hits.mean())),
                steps_in(slots.loc[hits.index[hits]]),
                after_probe="The block is laid out otherwise than in training.",
            )


def lookup_is_better(evidence: Evidence) -> Iterator[Finding]:
    real = [x for x in evidence.headers if x.run.has_weights and (x.kind == "run" or x.logged)]
    tokens = sum(header.tokens - 1 for header in real if header.steps)
    own, lookup = sum(x.steps for x in real), sum(x.lookup_steps for x in real)
    if tokens >= ENOUGH and own > _CLEAR_LEAD * lookup:
        yield Finding(
            "lookup-better",
            "note",
            f"N-gram lookup, which needs no weights, would give {tokens / lookup:.2f} tokens a "
            f"step on this text. The drafter gave {tokens / own:.2f}.",
            "Try the drafter ngram. What if also tries the two together, as hybrid.",
        )


CHECKS = (low_acceptance, shifted_block, lookup_is_better)

"""The doctor's verdict: a few sentences that sum up its findings, and the next step to take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dflash2.advice import Advice
from dflash2.english import counted
from tracing.features.doctor.checks.failing import (
    FAILING_CODES,
    FEWEST_PREDICTABLE,
    HARDLY_ANY,
    LOOKUP_LEAD,
    against_lookup,
)
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding
from tracing.features.doctor.uneven_text import HEALTHY_SHARE, guessed_outside, strength
from tracing.mentions import COMPARE, EXACT_WHATIF, PROBE
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.drafts import reached_slots
from tracing.stats.real_steps import real_steps
from tracing.stats.segments import Segment, costliest

Kind = Literal[
    "sound",
    "hard text",
    "a weak spot",
    "a broken drafter",
    "a wrong setting",
    "the engine",
    "too little evidence",
]
LEADS: dict[Kind, str] = {
    "sound": "The drafter looks healthy.",
    "hard text": "This text is hard for the drafter.",
    "a weak spot": "The drafter has a weak spot.",
    "a broken drafter": "The drafter looks broken.",
    "a wrong setting": "A setting is wrong.",
    "the engine": "The engine is at fault.",
    "too little evidence": "There is too little evidence for a verdict.",
}
_UNSETTLED: Kind = "too little evidence"
_FAULTS: tuple[Kind, ...] = ("a broken drafter", "a wrong setting", "the engine")
_OFTEN = 0.65  # of steps that accept a draft
_FEW_PREDICTABLE = 0.5  # of the reached slots
_GREAT_LOOKUP_LEAD = 1.5  # times the steps that lookup would take
_SURE_TOKENS = "the tokens that the target was sure of"
_SMALL_FAULT = "A small fault is not ruled out."
# The first of these that has a warning decides. A cause comes before its symptoms.
_CAUSES: list[tuple[Kind, tuple[str, ...], str]] = [
    ("the engine", ("not-lossless",), "Its output is not what the target would write by itself."),
    ("the engine", ("engine-differs",), "It does not make the drafts that this drafter should."),
    ("the engine", ("prefix-cache",), "Fewer drafts are accepted when its prefix cache is used."),
    ("a wrong setting", ("ablated",), "A part of the drafter was switched off on purpose."),
    ("a wrong setting", ("block-layout",), "The drafts are one slot off."),
    ("a wrong setting", ("low-precision",), "The drafter runs in low precision, and does poorly."),
    ("a broken drafter", ("non-finite",), "Some of its scores are NaN or infinite."),
    ("a broken drafter", ("broken-drafter",), "It is weak even on the probe's easy prompts."),
    ("a broken drafter", ("selector-harms",), "Its selector makes the drafts worse."),
    (
        "a wrong setting",
        ("layer-ids", "rope", "window", "settings-changed"),
        "The drafter did not run with its checkpoint's own settings.",
    ),
    ("a wrong setting", ("selector-unused",), "DFlash2 ran without its selector."),
    (
        "a wrong setting",
        ("greedy-drafts",),
        "The drafts are greedy while the target samples. Sampled drafts would be accepted more.",
    ),
    ("hard text", ("position-collapse",), "Far fewer drafts are accepted as the context grows."),
    ("hard text", ("language",), "Far fewer drafts are accepted in this language."),
    (
        "hard text",
        ("thinking-mode",),
        "It does much worse in one of the two modes, thinking and answering.",
    ),
]


@dataclass(frozen=True)
class Verdict:
    """What the doctor concludes. A reader gets its `lead`, and then its `detail`."""

    kind: Kind
    detail: str
    next_step: str = ""  # the most useful thing to do now; empty if there is none
    segment: Segment | None = None  # the costliest, if the detail names it
    headline: str = ""  # a more exact lead than its kind's

    @property
    def lead(self) -> str:
        return self.headline or LEADS[self.kind]

    @property
    def text(self) -> str:
        return f"{self.lead} " + self.detail

    @property
    def reason(self) -> str:
        """All that it says beyond its kind, which is what an excerpt keeps."""
        return self.text if self.headline else self.detail

    @property
    def names_a_fault(self) -> bool:
        return self.kind in _FAULTS

    def row(self) -> dict[str, str | None]:
        """The verdict as Python and JSON give it."""
        segment = self.segment.name if self.segment else None
        return {"kind": self.kind, "text": self.text, "segment": segment}


def verdict(findings: Sequence[Finding], traces: TraceSet | None) -> Verdict:
    """Sum up the findings, which come gravest first. With no traces, they are of counters."""
    if traces is None:
        return _by_cause(findings) or _of_counters(findings)
    evidence = Evidence(traces)
    judged = _by_cause(findings, evidence) or _of_the_drafter(findings, evidence)
    if judged.names_a_fault:
        return judged  # until that is mended, it is what costs most
    if lookup := _lookup_that_pays(judged, findings, evidence):
        judged = replace(judged, next_step=lookup.advice)
    segment = costliest(traces)
    if segment and not judged.segment:
        detail = f"{judged.detail} {_where_it_loses(segment, evidence)}"
        judged = replace(judged, detail=detail, segment=segment)
    return judged


def _first(findings: Sequence[Finding], *codes: str) -> Finding | None:
    return next((finding for finding in findings if finding.code in codes), None)


def _warnings(findings: Sequence[Finding]) -> list[Finding]:
    """The findings that are graver than a note."""
    return [finding for finding in findings if finding.severity != "note"]


def _by_cause(findings: Sequence[Finding], evidence: Evidence | None = None) -> Verdict | None:
    """The verdict if a warning or a probe names a cause."""
    warnings = _warnings(findings)
    probed = next(map(_by_the_probe, (finding for finding in findings if finding.reason)), None)
    engine_fails = _first(warnings, "not-lossless", "engine-differs")
    if probed and probed.kind == "a wrong setting" and not engine_fails:
        return probed
    for kind, codes, detail in _CAUSES:
        cause = _first(warnings, *codes)
        if cause is None:
            continue
        if cause.code == "non-finite" and evidence and not evidence.drafter_overflows:
            return Verdict("the engine", "The target's own logits are NaN.", cause.advice)
        if cause.code == "block-layout" and evidence and evidence.trained(evidence.steps).empty:
            kind = "a broken drafter"  # a user's own method, which has no setting for that
        return Verdict(kind, detail, cause.advice)
    if probed is None and (hard := _first(findings, "hard-text")):
        detail = f"It does well on the probe's easy prompts, and worse here. {_SMALL_FAULT}"
        return Verdict("hard text", detail, hard.advice)
    return probed


def _by_the_probe(finding: Finding) -> Verdict:
    """The verdict of a probe's finding that has a `reason`."""
    if finding.severity == "note":
        return Verdict(_UNSETTLED, finding.reason, finding.advice)
    kind: Kind = "hard text" if finding.code == "context-length" else "a wrong setting"
    return Verdict(kind, finding.reason, finding.advice)


def _of_counters(findings: Sequence[Finding]) -> Verdict:
    warnings = _warnings(findings)
    headline = "Counters alone cannot judge the drafter."
    if _first(warnings, "low-acceptance"):
        headline = "Acceptance is low, and counters cannot show why."
    detail = "They give only totals, with no text to show which drafts were rejected."
    leading = warnings[0] if warnings else _first(findings, "counters-only")
    return Verdict(_UNSETTLED, detail, leading.advice if leading else "", headline=headline)


def _of_the_drafter(findings: Sequence[Finding], evidence: Evidence) -> Verdict:
    """The verdict when nothing names a cause."""
    warnings = _warnings(findings)
    probe = _first(findings, "probe")
    if _first(warnings, *FAILING_CODES) and not probe:
        only_fails = all(finding.code in FAILING_CODES for finding in warnings)
        uneven = _by_uneven_text(evidence) if only_fails else None
        return uneven or Verdict(
            _UNSETTLED,
            "It may be faulty, or this text may be hard for it.",
            evidence.how_to_tell_a_fault,
            headline="The drafter does poorly here, and the cause is not known.",
        )
    if warnings:
        gravest = warnings[0]
        return _cannot_judge(
            f"First deal with the {gravest.severity} “{gravest.title}”.", gravest.advice
        )
    if probe:
        detail = (
            "It does well on the probe's easy prompts, and no setting that was tried clearly "
            f"helps. {_SMALL_FAULT}"
        )
        judged = Verdict("sound", detail, _to_go_faster(evidence))
    else:
        judged = _without_warnings(evidence)
    if unjudged := _first(findings, "cannot-tell"):
        detail = judged.detail + " Whether the engine loses drafts is not known."
        next_step = judged.next_step if judged.kind == _UNSETTLED else unjudged.advice
        return Verdict(judged.kind, detail, next_step, headline=judged.headline)
    return judged


def _cannot_judge(why: str, next_step: str) -> Verdict:
    return Verdict(_UNSETTLED, why, next_step, headline="The drafter cannot be judged yet.")


def _without_warnings(evidence: Evidence) -> Verdict:
    """The verdict of the traces alone, when no finding is graver than a note."""
    trained_steps = evidence.trained(evidence.steps)
    if trained_steps.empty and any(run.is_own_method for run in evidence.runs):
        return _of_an_own_method(evidence)
    if evidence.steps.empty:
        return Verdict(
            _UNSETTLED,
            "Nothing was drafted here.",
            "Run a prompt with a drafter.",
            headline="There are no drafts to judge.",
        )
    if trained_steps.empty:
        return Verdict(
            "sound",
            "Lookup has no weights to go wrong. The more the text repeats, the better it does.",
            _to_go_faster(evidence),
            headline="Nothing looks wrong.",
        )
    steps = evidence.without_loops(trained_steps)
    if steps.empty:
        return _cannot_judge(
            "The target only repeats itself here, and any drafter can guess a loop.",
            "Run prompts that the target answers without a loop.",
        )
    if len(evidence.without_loops(evidence.predictable)) >= FEWEST_PREDICTABLE:
        return _by_predictable_tokens(evidence)
    accepting = (steps.accepted > 0).mean()
    if len(steps) < ENOUGH or accepting < _OFTEN:
        return _cannot_judge(
            f"It is judged by {_SURE_TOKENS}, and too few of those are recorded here.",
            evidence.how_to_tell_a_fault,
        )
    detail = f"{accepting:.0%} of the steps accepted at least one draft. {_SMALL_FAULT}"
    return Verdict("sound", detail, _to_go_faster(evidence))


def _of_an_own_method(evidence: Evidence) -> Verdict:
    """The verdict on a user's own method: what it did, since nothing says what it should do."""
    steps = evidence.of_own_methods(evidence.traces.steps("verified", "accepted"))
    drafting = int((steps.verified > 0).sum())
    if not drafting:
        return Verdict(
            _UNSETTLED,
            f"It gave no draft in {counted(len(steps), 'step')}.",
            "Run a prompt on which the method has something to draft.",
            headline="The method drafted nothing.",
        )
    accepting = int((steps.accepted > 0).sum())
    detail = (
        f"It drafted in {drafting:,} of {counted(len(steps), 'step')}, and a draft was accepted in "
        f"{accepting:,} of those."
    )
    if drafting >= ENOUGH and accepting < HARDLY_ANY * drafting:
        return Verdict(
            _UNSETTLED,
            f"{detail} It may be faulty, or this text may not suit it.",
            "Look at a few steps, to see what it drafted and what the target wanted.",
            headline="Few of this method's drafts are accepted.",
        )
    next_step = Advice(
        "To judge it, run the same prompts with another drafter, and use ", COMPARE, "."
    )
    headline = "The doctor does not know what is healthy for this method."
    return Verdict(_UNSETTLED, detail, next_step, headline=headline)


def _by_predictable_tokens(evidence: Evidence) -> Verdict:
    """Judge the drafter by how many it guessed of the tokens that the target was sure of."""
    predictable = evidence.without_loops(evidence.predictable)
    guessed = predictable.drafted_favourite.mean()
    figure = f"It guessed {guessed:.0%} of {_SURE_TOKENS}"
    if len(predictable) < len(evidence.predictable):
        figure += ", in the answers that do not loop"
    if guessed < HEALTHY_SHARE:
        return _by_uneven_text(evidence) or Verdict(
            _UNSETTLED,
            f"{figure}. From {HEALTHY_SHARE:.0%} on it would count as healthy. A fault or hard "
            "text could explain the gap.",
            evidence.how_to_tell_a_fault,
            headline="It is not clear whether the drafter is healthy.",
        )
    reached = evidence.without_loops(evidence.trained(reached_slots(evidence.traces)))
    share = len(predictable) / len(reached)
    if share < _FEW_PREDICTABLE:
        detail = (
            f"The target itself was sure of only {share:.0%} of its tokens, and the drafter "
            f"guessed {guessed:.0%} of those. {_SMALL_FAULT}"
        )
        headline = "This text is hard to predict."
        return Verdict("hard text", detail, _to_go_faster(evidence), headline=headline)
    return Verdict("sound", f"{figure}. {_SMALL_FAULT}", _to_go_faster(evidence))


def _by_uneven_text(evidence: Evidence) -> Verdict | None:
    """The verdict if a drafter that does poorly on the whole does much better on some text."""
    segment = costliest(evidence.traces)
    weakness = "It does poorly on some of these answers."
    if segment:
        weakness = _where_it_loses(segment, evidence)
    if strong := strength(evidence):
        return Verdict(
            "hard text",
            f"{weakness} The drafter does well in {strong.name}, where it guessed "
            f"{strong.guessed:.0%} of {_SURE_TOKENS}. {_SMALL_FAULT}",
            _on_hard_text(segment, evidence),
            segment,
            headline="Some of this text is hard for the drafter.",
        )
    if segment and (guessed := guessed_outside(segment, evidence)):
        detail = (
            f"{weakness} Elsewhere the drafter guessed {guessed:.0%} of {_SURE_TOKENS}, which does "
            "not rule out a fault as well."
        )
        return Verdict("a weak spot", detail, evidence.how_to_tell_a_fault, segment)
    return None


def _on_hard_text(segment: Segment | None, evidence: Evidence) -> str:
    """The next step for a drafter that does well on other text. A small fault would look alike."""
    text = segment.name if segment else "the prompts on which this one does poorly"
    if not evidence.can_probe:
        return f"Train or choose a drafter for {text}."
    then = f". If it finds none, train or choose a drafter for {text}."
    return Advice("Look for a small fault with ", PROBE, then)


def _to_go_faster(evidence: Evidence) -> str:
    """The next step when nothing is wrong."""
    if not evidence.can_draft_again:
        return ""
    return Advice("To see whether another way of drafting would be faster, use ", EXACT_WHATIF, ".")


def _lookup_that_pays(
    judged: Verdict, findings: Sequence[Finding], evidence: Evidence
) -> Finding | None:
    """The finding that lookup would do better, if that is the most useful thing to know.

    Lookup does well on any loop, so those do not count. While a fault is in question, it must
    save so much that it is worth trying first.
    """
    if judged.kind == _UNSETTLED and _warnings(findings):
        return None
    lead = LOOKUP_LEAD if judged.kind in ("sound", "hard text") else _GREAT_LOOKUP_LEAD
    headers = [header for header in evidence.headers if not header.loops]
    _, drafter_steps, lookup_steps = against_lookup(headers)
    return _first(findings, "lookup-better") if drafter_steps > lead * lookup_steps else None


def _where_it_loses(segment: Segment, evidence: Evidence) -> str:
    """A sentence that names a segment, with its share of the steps and what they give."""
    lengths = real_steps(evidence.traces).length
    elsewhere = (lengths.sum() - segment.tokens) / (len(lengths) - segment.steps)
    return (
        f"Drafting loses most on {segment.name}: {segment.share_of_steps:.0%} of the steps are "
        f"there, and they give {segment.acceptance_length:.2f} tokens a step against "
        f"{elsewhere:.2f} for the rest."
    )

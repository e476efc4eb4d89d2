"""The doctor's verdict: a few sentences that sum up its findings, and the next step to take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dflash2.advice import Advice
from tracing.features.doctor.checks.failing import (
    FAILING_CODES,
    FEWEST_PREDICTABLE,
    LOOKUP_LEAD,
    against_lookup,
)
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding
from tracing.features.doctor.uneven_text import HEALTHY_SHARE, guessed_outside, strength
from tracing.mentions import EXACT_WHATIF, PROBE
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
_UNSETTLED: Kind = "too little evidence"
_FAULTS: tuple[Kind, ...] = ("a broken drafter", "a wrong setting", "the engine")
_OFTEN = 0.65  # of steps that accept a draft
_FEW_PREDICTABLE = 0.5  # of the reached slots
_GREAT_LOOKUP_LEAD = 1.5  # times the steps that lookup would take
_SURE_TOKENS = "the tokens that the target was sure of"
_MILD = "Mild damage is not ruled out."
_SMALL_FAULT = "A small fault is not ruled out."
# The first of these that has a warning decides. A cause comes before its symptoms.
_CAUSES: list[tuple[Kind, tuple[str, ...], str]] = [
    ("the engine", ("not-lossless",), "its text is not the target's own."),
    ("the engine", ("engine-differs",), "it does not give the drafts that this drafter should."),
    ("the engine", ("prefix-cache",), "acceptance falls when its prefix cache is used."),
    ("a wrong setting", ("ablated",), "a part of the drafter was switched off on purpose."),
    ("a wrong setting", ("block-layout",), "the drafts are one slot off."),
    ("a wrong setting", ("low-precision",), "the drafter does poorly in its low precision."),
    ("a broken drafter", ("non-finite",), "some scores or logits are not finite."),
    ("a broken drafter", ("broken-drafter",), "it is weak even on the control prompts."),
    ("a broken drafter", ("selector-harms",), "its selector makes the drafts worse."),
    (
        "a wrong setting",
        ("layer-ids", "rope", "window", "settings-changed"),
        "the drafter did not run with its checkpoint's own settings.",
    ),
    ("a wrong setting", ("selector-unused",), "DFlash2 ran without its selector."),
    ("a wrong setting", ("greedy-drafts",), "greedy drafts lose against a sampling target."),
    ("hard text", ("position-collapse",), "acceptance falls away as the context grows."),
    ("hard text", ("language",), "the drafter is weak in this language."),
    ("hard text", ("thinking-mode",), "the drafter is weak in one of the two thinking modes."),
]


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    reason: str
    next_step: str = ""  # the most useful thing to do now; empty if there is none
    segment: Segment | None = None  # the costliest, if the reason names it

    @property
    def text(self) -> str:
        return f"{self.kind.capitalize()}: " + self.reason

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
        reason = f"{judged.reason} Drafting loses most on {_with_its_cost(segment, evidence)}."
        judged = replace(judged, reason=reason, segment=segment)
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
    for kind, codes, reason in _CAUSES:
        cause = _first(warnings, *codes)
        if cause is None:
            continue
        if cause.code == "non-finite" and evidence and not evidence.drafter_overflows:
            return Verdict("the engine", "the target's own logits are not finite.", cause.advice)
        return Verdict(kind, reason, cause.advice)
    if probed is None and (hard := _first(findings, "hard-text")):
        reason = f"the drafter passes the control prompts, and does worse here. {_MILD}"
        return Verdict("hard text", reason, hard.advice)
    return probed


def _by_the_probe(finding: Finding) -> Verdict:
    """The verdict of a probe's finding that has a `reason`."""
    if finding.severity == "note":
        return Verdict(_UNSETTLED, finding.reason, finding.advice)
    kind: Kind = "hard text" if finding.code == "context-length" else "a wrong setting"
    return Verdict(kind, finding.reason, finding.advice)


def _of_counters(findings: Sequence[Finding]) -> Verdict:
    warnings = _warnings(findings)
    reason = "counters hold no text, so they cannot show a cause."
    if _first(warnings, "low-acceptance"):
        reason = f"acceptance is low, but {reason}"
    leading = warnings[0] if warnings else _first(findings, "counters-only")
    return Verdict(_UNSETTLED, reason, leading.advice if leading else "")


def _of_the_drafter(findings: Sequence[Finding], evidence: Evidence) -> Verdict:
    """The verdict when nothing names a cause."""
    warnings = _warnings(findings)
    probe = _first(findings, "probe")
    if _first(warnings, *FAILING_CODES) and not probe:
        only_fails = all(finding.code in FAILING_CODES for finding in warnings)
        uneven = _by_uneven_text(evidence) if only_fails else None
        reason = "the drafter fails here, which a fault or the text could explain."
        return uneven or Verdict(_UNSETTLED, reason, evidence.how_to_tell_a_fault)
    if warnings:
        reason = f"settle the {warnings[0].severity} {warnings[0].code} first."
        return Verdict(_UNSETTLED, reason, warnings[0].advice)
    if probe:
        reason = f"the drafter passes the control prompts, and no setting clearly helps. {_MILD}"
        judged = Verdict("sound", reason, _to_go_faster(evidence))
    else:
        judged = _without_warnings(evidence)
    if unjudged := _first(findings, "cannot-tell"):
        reason = judged.reason + " The server's engine was not judged."
        next_step = judged.next_step if judged.kind == _UNSETTLED else unjudged.advice
        return Verdict(judged.kind, reason, next_step)
    return judged


def _without_warnings(evidence: Evidence) -> Verdict:
    """The verdict of the traces alone, when no finding is graver than a note."""
    if evidence.steps.empty:
        return Verdict(_UNSETTLED, "nothing was drafted here.", "Run a prompt with a drafter.")
    trained_steps = evidence.trained(evidence.steps)
    if trained_steps.empty:
        reason = "lookup has no weights, and does as well as the text repeats."
        return Verdict("sound", reason, _to_go_faster(evidence))
    steps = evidence.without_loops(trained_steps)
    if steps.empty:
        reason = "the target only repeats itself here, and any drafter can guess a loop."
        return Verdict(_UNSETTLED, reason, "Run prompts that the target answers without a loop.")
    if len(evidence.without_loops(evidence.predictable)) >= FEWEST_PREDICTABLE:
        return _by_predictable_tokens(evidence)
    accepting = (steps.accepted > 0).mean()
    if len(steps) < ENOUGH or accepting < _OFTEN:
        reason = "too few tokens are known to be predictable, so the drafter cannot be judged."
        return Verdict(_UNSETTLED, reason, evidence.how_to_tell_a_fault)
    reason = f"{accepting:.0%} of steps accept a draft. {_SMALL_FAULT}"
    return Verdict("sound", reason, _to_go_faster(evidence))


def _by_predictable_tokens(evidence: Evidence) -> Verdict:
    """Judge the drafter by how many it guessed of the tokens that the target was sure of."""
    predictable = evidence.without_loops(evidence.predictable)
    guessed = predictable.drafted_favourite.mean()
    figure = f"the drafter guessed {guessed:.0%} of {_SURE_TOKENS}"
    if len(predictable) < len(evidence.predictable):
        figure += ", in the answers that do not loop"
    if guessed < HEALTHY_SHARE:
        reason = f"{figure}. A fault or the text could explain that."
        return _by_uneven_text(evidence) or Verdict(
            _UNSETTLED, reason, evidence.how_to_tell_a_fault
        )
    reached = evidence.without_loops(evidence.trained(reached_slots(evidence.traces)))
    share = len(predictable) / len(reached)
    if share < _FEW_PREDICTABLE:
        reason = (
            f"the target itself was sure of only {share:.0%} of its tokens, and the drafter "
            f"guessed {guessed:.0%} of those. {_SMALL_FAULT}"
        )
        return Verdict("hard text", reason, _to_go_faster(evidence))
    return Verdict("sound", f"{figure}. {_SMALL_FAULT}", _to_go_faster(evidence))


def _by_uneven_text(evidence: Evidence) -> Verdict | None:
    """The verdict if a drafter that does poorly on the whole does much better on some text."""
    segment = costliest(evidence.traces)
    if segment:
        weakness = f"the drafter loses most on {_with_its_cost(segment, evidence)}."
    else:
        weakness = "the drafter does poorly on some of these answers."
    if strong := strength(evidence):
        reason = (
            f"{weakness} It does well in {strong.name}, where it guessed {strong.guessed:.0%} of "
            f"{_SURE_TOKENS}. {_SMALL_FAULT}"
        )
        return Verdict("hard text", reason, _on_hard_text(segment, evidence), segment)
    if segment and (guessed := guessed_outside(segment, evidence)):
        reason = (
            f"{weakness} Elsewhere it guessed {guessed:.0%} of {_SURE_TOKENS}, which does not rule "
            "out a fault as well."
        )
        return Verdict("a weak spot", reason, evidence.how_to_tell_a_fault, segment)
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
    return Advice("See in ", EXACT_WHATIF, " whether another way of drafting would be faster.")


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


def _with_its_cost(segment: Segment, evidence: Evidence) -> str:
    """A segment's name, with its share of the steps and what they give."""
    lengths = real_steps(evidence.traces).length
    elsewhere = (lengths.sum() - segment.tokens) / (len(lengths) - segment.steps)
    return (
        f"{segment.name} ({segment.share_of_steps:.0%} of the steps, at "
        f"{segment.acceptance_length:.2f} tokens a step against {elsewhere:.2f} for the rest)"
    )

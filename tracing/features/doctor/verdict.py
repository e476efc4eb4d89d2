"""The doctor's verdict: one sentence that sums up its findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dflash2.advice import Advice
from tracing.features.doctor.checks.failing import FEWEST_PREDICTABLE
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding
from tracing.mentions import PROBE
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.drafts import reached_slots

Kind = Literal[
    "sound", "hard text", "a broken drafter", "a wrong setting", "the engine", "too little evidence"
]
_UNSETTLED: Kind = "too little evidence"
_OFTEN = 0.65  # of steps that accept a draft
_MOST_DRAFTED = 0.7  # of the predictable tokens
_FEW_PREDICTABLE = 0.5  # of the reached slots
_PROBE = Advice(PROBE, " would tell a broken drafter from hard text.")
_MILD = "Mild damage is not ruled out."
_SMALL_FAULT = "Only a probe finds a small fault."
# The first of these that has a warning decides. A cause comes before its symptoms.
_CAUSES: list[tuple[Kind, tuple[str, ...], str]] = [
    ("the engine", ("not-lossless",), "its text is not the target's own."),
    ("the engine", ("engine-differs",), "it drafts otherwise than the same drafter does here."),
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

    @property
    def text(self) -> str:
        return f"{self.kind.capitalize()}: " + self.reason

    def row(self) -> dict[str, str]:
        """The verdict as Python and JSON give it."""
        return {"kind": self.kind, "text": self.text}


def verdict(findings: Sequence[Finding], traces: TraceSet | None) -> Verdict:
    """Sum up the findings in one sentence. With no traces, the findings are of counters."""
    grave = {finding.code for finding in findings if finding.severity != "note"}
    codes = {finding.code for finding in findings}
    probed = next((finding for finding in findings if finding.reason), None)
    kind = _probed_kind(probed) if probed else None
    if probed and kind == "a wrong setting" and not grave & {"not-lossless", "engine-differs"}:
        return Verdict(kind, probed.reason)
    for cause, cause_codes, reason in _CAUSES:
        if grave.intersection(cause_codes):
            return Verdict(cause, reason)
    if probed and kind:
        return Verdict(kind, probed.reason)
    if "hard-text" in codes:
        return Verdict("hard text", f"it passes the control prompts, and does worse here. {_MILD}")
    if traces is None:
        reason = "counters hold no text. Replay a log to find a cause."
        if "low-acceptance" in grave:
            reason = f"acceptance is low, but {reason}"
        return Verdict(_UNSETTLED, reason)
    if grave & {"low-acceptance", "weak-candidates"} and "probe" not in codes:
        return Verdict(_UNSETTLED, "the drafter fails here. " + _PROBE)
    if grave:
        return Verdict(_UNSETTLED, f"settle the warning {min(grave)} first.")
    of_drafter = _without_warnings(Evidence(traces), codes)
    if "cannot-tell" in codes:
        return Verdict(of_drafter.kind, of_drafter.reason + " The server's engine was not judged.")
    return of_drafter


def _probed_kind(finding: Finding) -> Kind:
    """The kind of verdict that a probe's finding leads to."""
    if finding.severity == "note":
        return _UNSETTLED
    return "hard text" if finding.code == "context-length" else "a wrong setting"


def _without_warnings(evidence: Evidence, codes: set[str]) -> Verdict:
    """The verdict when no finding is graver than a note."""
    steps = evidence.trained(evidence.steps)
    if not len(evidence.steps):
        return Verdict(_UNSETTLED, "nothing was drafted here. Run a prompt with a drafter.")
    if not len(steps):
        return Verdict("sound", "lookup has no weights, and does as well as the text repeats.")
    if "probe" in codes:
        return Verdict(
            "sound", f"it passes the control prompts, and no setting tried clearly helps. {_MILD}"
        )
    if len(evidence.predictable) >= FEWEST_PREDICTABLE:
        return _by_predictable_tokens(evidence)
    accepting = (steps.accepted > 0).mean()
    if len(steps) < ENOUGH or accepting < _OFTEN:
        return Verdict(_UNSETTLED, "too few tokens here could be predicted. " + _PROBE)
    return Verdict("sound", f"{accepting:.0%} of steps accept a draft. {_SMALL_FAULT}")


def _by_predictable_tokens(evidence: Evidence) -> Verdict:
    """Judge the drafter by how many it drafted of the tokens that the target was sure of."""
    drafted = evidence.predictable.drafted_favourite.mean()
    figure = f"the drafter has {drafted:.0%} of the predictable tokens"
    if drafted < _MOST_DRAFTED:
        return Verdict(_UNSETTLED, f"{figure}, which a fault or the text could explain. " + _PROBE)
    reached = evidence.trained(reached_slots(evidence.traces))
    predictable = len(evidence.predictable) / len(reached)
    if predictable < _FEW_PREDICTABLE:
        return Verdict("hard text", f"{figure}, but only {predictable:.0%} are so. {_SMALL_FAULT}")
    return Verdict("sound", f"{figure}. {_SMALL_FAULT}")

"""The doctor's one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dflash2.advice import Advice
from tracing.features.doctor.checks.failing import FEWEST_PREDICTABLE
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding
from tracing.mentions import (
    PROBE,
)
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.breakdown import reached_slots

Kind = Literal[
    "sound", "hard text", "a broken drafter", "a wrong setting", "the engine", "too little evidence"
]
_UNSETTLED: Kind = "too little evidence"
_OFTEN = 0.65  # of steps that accept a draft
_MOST, _FEW = 0.7, 0.5  # of predictable tokens that are drafted, and of tokens that are predictable
_PROBE = Advice(PROBE, " would tell a broken drafter from hard text.")
_MILD = "Mild damage is not ruled out."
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
    """With no traces, the findings are of counters."""
    grave = {one.code for one in findings if one.severity != "note"}
    codes = {one.code for one in findings}
    probed = next((one for one in findings if one.reason), None)
    kind = _probed_kind(probed) if probed else None
    if probed and kind == "a wrong setting" and not grave & {"not-lossless", "engine-differs"}:
        return Verdict(kind, probed.reason)
    for cause, own, reason in _CAUSES:
        if grave.intersection(own):
            return Verdict(cause, reason)
    if probed and kind:
        return Verdict(kind, probed.reason)
    if "hard-text" in codes:
        return Verdict("hard text", f"it passes the control prompts, and does worse here. {_MILD}")
    if traces is None:
        low = "acceptance is low, but " * ("low-acceptance" in grave)
        return Verdict(_UNSETTLED, f"{low}counters hold no text. Replay a log to find a cause.")
    if grave & {"low-acceptance", "weak-candidates"} and "probe" not in codes:
        return Verdict(_UNSETTLED, "the drafter fails here. " + _PROBE)
    if grave:
        return Verdict(_UNSETTLED, f"settle the warning {min(grave)} first.")
    found = _without_warnings(Evidence(traces), codes)
    rest = " The server's engine was not judged." * ("cannot-tell" in codes)
    return Verdict(found.kind, found.reason + rest)


def _probed_kind(finding: Finding) -> Kind:
    if finding.severity == "note":
        return _UNSETTLED
    return "hard text" if finding.code == "context-length" else "a wrong setting"


def _without_warnings(evidence: Evidence, codes: set[str]) -> Verdict:
    steps, easy = evidence.trained(evidence.steps), evidence.predictable
    if not len(evidence.steps):
        return Verdict(_UNSETTLED, "nothing was drafted here. Run a prompt with a drafter.")
    if not len(steps):
        return Verdict("sound", "lookup has no weights, and does as well as the text repeats.")
    if "probe" in codes:
        return Verdict(
            "sound", f"it passes the control prompts, and no setting tried clearly helps. {_MILD}"
        )
    often = (steps.accepted > 0).mean()
    if len(easy) < FEWEST_PREDICTABLE and (len(steps) < ENOUGH or often < _OFTEN):
        return Verdict(_UNSETTLED, "too few tokens here could be predicted. " + _PROBE)
    if len(easy) < FEWEST_PREDICTABLE:
        return Verdict(
            "sound", f"{often:.0%} of steps accept a draft. Only a probe finds a small fault."
        )
    share = easy.drafted_favourite.mean()
    seen = f"the drafter has {share:.0%} of the predictable tokens"
    if share < _MOST:
        return Verdict(_UNSETTLED, f"{seen}, which a fault or the text could explain. " + _PROBE)
    if (sure := len(easy) / len(evidence.trained(reached_slots(evidence.traces)))) < _FEW:
        return Verdict(
            "hard text", f"{seen}, but only {sure:.0%} are so. Only a probe finds a small fault."
        )
    return Verdict("sound", f"{seen}. Only a probe finds a small fault.")

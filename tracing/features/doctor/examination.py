"""Running the checks that need no model, and ranking their findings into a diagnosis."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from tracing.counters.readings import CounterFile
from tracing.features.doctor.checks import (
    acceptance,
    across,
    drafter_settings,
    failing,
    numbers,
    own_method,
    served,
)
from tracing.features.doctor.checks.engine_counters import diagnose_counters
from tracing.features.doctor.finding import Evidence, Finding
from tracing.features.doctor.verdict import Verdict, verdict
from tracing.features.doctor.whole_trace import verdict_on_excerpts
from tracing.runs.tables.trace_set import TraceSet, cached_per_set
from tracing.stats.segments import segments

__all__ = ["COLUMNS", "Diagnosis", "Finding", "diagnose", "examine"]
_CHECKS = (
    *served.CHECKS,
    *failing.CHECKS,
    *numbers.CHECKS,
    *own_method.CHECKS,
    *drafter_settings.CHECKS,
    *acceptance.CHECKS,
    *across.CHECKS,
)
_SEVERITIES = ("error", "warning", "note")
COLUMNS = ("code", "severity", "evidence", "advice")


@dataclass(frozen=True)
class Diagnosis:
    """All that the doctor says of some traces or counters."""

    verdict: Verdict
    findings: list[Finding]  # the gravest first
    traces: TraceSet | None = None  # None with counters alone

    @property
    def warnings(self) -> int:
        """How many findings are graver than a note."""
        return sum(finding.severity != "note" for finding in self.findings)

    @property
    def can_probe(self) -> bool:
        return self.traces is not None and Evidence(self.traces).can_probe

    def worth_showing(self) -> list[Finding]:
        """The findings for a reader. Python and JSON give the others too.

        It is no news that the late slots of a failing drafter fail.
        """
        codes = {finding.code for finding in self.findings}
        fails = self.verdict.names_a_fault or not codes.isdisjoint(failing.FAILING_CODES)
        left_out = {"late-slots"} if fails else set()
        return [
            finding
            for finding in self.findings
            if not finding.quiet and finding.code not in left_out
        ]

    def overview(self) -> dict[str, Any]:
        """All but the findings, as Python and JSON give it."""
        listed = segments(self.traces) if self.traces is not None else []
        return {
            "verdict": self.verdict.row(),
            "next_step": self.verdict.next_step or None,
            "segments": [asdict(segment) for segment in listed],
        }

    def rows(self) -> list[dict[str, str]]:
        """The findings as Python and JSON give them."""
        return [{name: getattr(finding, name) for name in COLUMNS} for finding in self.findings]


def examine(
    traces: TraceSet | None,
    counters: Sequence[CounterFile] = (),
    experiments: Sequence[Finding] = (),
) -> Diagnosis:
    """Run every check that needs no model. `experiments` are the findings of those that do."""
    findings = [finding for file in counters for finding in diagnose_counters(file)]
    if traces is not None:
        findings += diagnose(traces)
    findings = _ranked([*findings, *experiments])
    headers = traces.headers if traces is not None else []
    excerpts = [header.excerpt for header in headers if header.excerpt]
    # What a probe or a check finds wrong holds for any steps, however they were chosen.
    found_wrong = any(finding.severity != "note" for finding in experiments)
    if traces is None or not excerpts or found_wrong:
        return Diagnosis(verdict(findings, traces), findings, traces)
    if len(excerpts) == len(traces):
        return Diagnosis(verdict_on_excerpts(excerpts), findings, traces)
    whole = traces.only(number for number, header in enumerate(headers) if not header.excerpt)
    return Diagnosis(examine(whole, counters, experiments).verdict, findings, traces)


@cached_per_set
def diagnose(traces: TraceSet) -> list[Finding]:
    """The findings that the traces show by themselves, with no model."""
    evidence = Evidence(traces)
    return _ranked(finding for check in _CHECKS for finding in check(evidence))


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The findings, gravest first and each only once.

    If a probe has run, advice that asks for one is replaced.
    """
    unique = list(dict.fromkeys(findings))
    if any(finding.from_probe for finding in unique):
        unique = [
            replace(finding, advice=finding.after_probe or finding.advice) for finding in unique
        ]
    return sorted(unique, key=lambda finding: _SEVERITIES.index(finding.severity))

"""The doctor: names faults, with evidence and advice. docs/diagnosing.md lists the codes."""

from collections.abc import Iterable

from tracing.analysis.doctor import acceptance, across, failing, numbers, served, settings
from tracing.analysis.doctor.finding import Evidence, Finding
from tracing.tables.trace_set import TraceSet, once_a_set

__all__ = ["Finding", "diagnose", "ranked"]
_CHECKS = (
    *served.CHECKS,
    *failing.CHECKS,
    *numbers.CHECKS,
    *settings.CHECKS,
    *acceptance.CHECKS,
    *across.CHECKS,
)


@once_a_set
def diagnose(traces: TraceSet) -> list[Finding]:
    evidence = Evidence(traces)
    return ranked(finding for check in _CHECKS for finding in check(evidence))


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first, and each only once."""
    order = ("error", "warning", "note")
    return sorted(dict.fromkeys(findings), key=lambda finding: order.index(finding.severity))

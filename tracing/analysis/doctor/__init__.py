"""The doctor: names faults, with evidence and advice. docs/diagnosing.md lists the codes."""

from collections.abc import Iterable
from dataclasses import replace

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
    """The gravest first, and each only once. None asks for a probe that has already run."""
    order, found = ("error", "warning", "note"), list(dict.fromkeys(findings))
    if any(one.from_probe for one in found):
        found = [replace(one, advice=one.after_probe or one.advice) for one in found]
    return sorted(found, key=lambda finding: order.index(finding.severity))

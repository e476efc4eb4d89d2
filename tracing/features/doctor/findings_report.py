"""The doctor's verdict and findings, as a report."""

from collections.abc import Sequence

from tracing.features.doctor.examination import Diagnosis
from tracing.features.doctor.finding import Finding
from tracing.report.blocks import Block


def doctor_report(diagnosis: Diagnosis, reachable: Sequence[int] | None = None) -> list[Block]:
    """The verdict and the findings, apart from the selector's gain, which the page gives elsewhere.

    If `reachable` lists some traces, the findings link only to steps of those.
    """
    verdict = diagnosis.verdict
    blocks = [{"type": "verdict", "kind": verdict.kind, "text": verdict.text, "wide": True}]
    for finding in diagnosis.findings:
        if finding.code != "selector-gain":
            blocks.append(_finding_block(finding, reachable))
    return blocks


def _finding_block(finding: Finding, reachable: Sequence[int] | None) -> Block:
    where = [pair for pair in finding.where if reachable is None or pair[0] in reachable]
    return {
        "code": finding.code,
        "severity": finding.severity,
        "evidence": finding.evidence,
        "advice": finding.advice,
        "bars": finding.bars,
        "type": "finding",
        "where": [where],
        "leadsTo": finding.code,
        "fix": bool(finding.fix),
    }

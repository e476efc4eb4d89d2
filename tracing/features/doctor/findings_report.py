"""The doctor's verdict and findings, as a report."""

from collections.abc import Sequence

from tracing.features.doctor.checks.served import CANNOT_TELL, on_the_engine
from tracing.features.doctor.examination import Diagnosis
from tracing.features.doctor.finding import Finding
from tracing.report.blocks import Block
from tracing.runs.tables.trace_set import TraceSet

_ON_THE_ENGINE = {  # by the finding's code
    "engine-differs": "the server loses drafts",
    "engines-agree": "the server drafts as it should",
    "cannot-tell": "the server was not judged",
}


def verdicts_report(traces: TraceSet, diagnosis: Diagnosis) -> list[Block]:
    """The verdicts that lead a set's page: on a log's server, and then the doctor's own."""
    blocks = []
    findings = on_the_engine(traces)
    for finding in findings:
        kind = _ON_THE_ENGINE[finding.code]
        evidence = finding.evidence.removeprefix(CANNOT_TELL).strip()
        text = f"{kind.capitalize()}: {evidence[0].lower()}{evidence[1:]}"
        blocks.append(_verdict_block(kind, text) | {"advice": finding.advice})
    server_is_blamed = any(finding.code == "engine-differs" for finding in findings)
    verdict_repeats_that = server_is_blamed and diagnosis.verdict.kind == "the engine"
    if not verdict_repeats_that:
        blocks.append(_verdict_block(diagnosis.verdict.kind, diagnosis.verdict.text))
    return blocks


def _verdict_block(kind: str, text: str) -> Block:
    return {"type": "verdict", "kind": kind, "text": text, "wide": True}


def doctor_report(diagnosis: Diagnosis, reachable: Sequence[int] | None = None) -> list[Block]:
    """The verdict and the findings, apart from the selector's gain, which the page gives elsewhere.

    If `reachable` lists some traces, the findings link only to steps of those.
    """
    blocks = [_verdict_block(diagnosis.verdict.kind, diagnosis.verdict.text)]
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

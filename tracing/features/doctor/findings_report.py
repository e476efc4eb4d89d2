"""The doctor's verdict and findings, as a report."""

from collections.abc import Sequence

import numpy as np

from tracing.features.doctor.checks.served import on_the_engine
from tracing.features.doctor.examination import Diagnosis
from tracing.features.doctor.finding import Finding
from tracing.report.blocks import Block, bars_across, places, share_axis
from tracing.report.verdict import verdict_block
from tracing.runs.tables.trace_set import TraceSet

_ON_THE_SERVER = {  # the kind and the lead of a verdict, by the finding's code
    "engine-differs": (
        "the server loses drafts",
        "The server accepts fewer drafts than this drafter should.",
    ),
    "engines-agree": ("the server drafts as it should", "The server drafts as it should."),
    "cannot-tell": (
        "the server was not judged",
        "It is not known whether the server loses drafts.",
    ),
}


def verdicts_report(
    traces: TraceSet, diagnosis: Diagnosis, reachable: Sequence[int] | None = None
) -> list[Block]:
    """The verdicts that lead a set's page: on a log's server, and then the doctor's own."""
    blocks = []
    findings = on_the_engine(traces)
    for finding in findings:
        kind, lead = _ON_THE_SERVER[finding.code]
        blocks.append(verdict_block(kind, lead, finding.evidence, finding.advice))
    server_is_blamed = any(finding.code == "engine-differs" for finding in findings)
    verdict_repeats_that = server_is_blamed and diagnosis.verdict.kind == "the engine"
    if verdict_repeats_that:
        return blocks
    doctors_block = _doctors_verdict(diagnosis, reachable)
    if any(finding.advice == diagnosis.verdict.next_step for finding in findings):
        doctors_block["advice"] = ""  # it stands just above
    return [*blocks, doctors_block]


def _doctors_verdict(diagnosis: Diagnosis, reachable: Sequence[int] | None) -> Block:
    """The verdict with its next step. It leads to the steps of the segment that it names."""
    verdict = diagnosis.verdict
    advice = "Next step: " + verdict.next_step if verdict.next_step else ""
    block = verdict_block(verdict.kind, verdict.lead, verdict.detail, advice)
    block["canProbe"] = diagnosis.can_probe
    if verdict.segment is None or diagnosis.traces is None:
        return block
    where = verdict.segment.where(diagnosis.traces)
    if reachable is not None:
        where = where[np.isin(where[:, 0], reachable)]
    return block | {"where": places([where]), "segment": verdict.segment.name}


def doctor_report(diagnosis: Diagnosis, reachable: Sequence[int] | None = None) -> list[Block]:
    """The verdict and the findings, apart from those that the page gives elsewhere.

    If `reachable` lists some traces, the findings link only to steps of those.
    """
    blocks = [_doctors_verdict(diagnosis, reachable)]
    for finding in diagnosis.worth_showing():
        if not _is_given_elsewhere(finding, diagnosis):
            blocks.append(_finding_block(finding, reachable))
    return blocks


def _is_given_elsewhere(finding: Finding, diagnosis: Diagnosis) -> bool:
    """Whether the page's figures and its verdict already say all that a finding does."""
    if finding.code == "counters-only":
        return finding.advice == diagnosis.verdict.next_step
    return finding.code == "selector-gain"


def _finding_block(finding: Finding, reachable: Sequence[int] | None) -> Block:
    where = [pair for pair in finding.where if reachable is None or pair[0] in reachable]
    return {
        "heading": finding.title,
        "code": finding.code,
        "severity": finding.severity,
        "evidence": finding.evidence,
        "advice": finding.advice,
        "bars": finding.bars,
        "chart": _bars_chart(finding) if finding.bars else None,
        "type": "finding",
        "where": [where],
        "leadsTo": finding.title,
        "fix": bool(finding.fix),
    }


def _bars_chart(finding: Finding) -> Block:
    """A finding's bars as they are saved."""
    name = f"finding-{finding.code}"
    return bars_across(name, finding.title, "", finding.bars, share_axis("share"))

"""The doctor's verdict and findings, as a report."""

from collections.abc import Sequence

from tracing.features.doctor.examination import Diagnosis
from tracing.report.blocks import Block


def doctor_report(diagnosis: Diagnosis, reachable: Sequence[int] | None = None) -> list[Block]:
    """The verdict, and the findings but the selector's gain, which the page gives elsewhere."""
    said = diagnosis.verdict
    blocks: list[Block] = [{"type": "verdict", "kind": said.kind, "text": said.text, "wide": True}]
    for one in (one for one in diagnosis.findings if one.code != "selector-gain"):
        where = [pair for pair in one.where if reachable is None or pair[0] in reachable]
        own = {"type": "finding", "where": [where], "leadsTo": one.code, "fix": bool(one.fix)}
        shown = ("code", "severity", "evidence", "advice", "bars")
        blocks.append({key: getattr(one, key) for key in shown} | own)
    return blocks

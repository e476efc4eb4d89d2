"""The block that sums up a report."""

from tracing.report.blocks import Block


def verdict_block(kind: str, lead: str, text: str, advice: str = "") -> Block:
    """A verdict: a short `lead` sentence for bold, and the `text` that follows it.

    The page chooses its colour by the `kind`.
    """
    return {
        "type": "verdict",
        "kind": kind,
        "lead": lead,
        "text": text,
        "advice": advice,
        "wide": True,
    }

"""What an excerpt keeps of the whole trace: its acceptance length, and the doctor's verdict."""

import re

from dflash2.advice import worded
from tracing.features.doctor import examine
from tracing.features.export.redaction import redacted
from tracing.format.tally import tally_of
from tracing.format.trace import Trace, WholeTrace
from tracing.runs.tables.trace_set import open_set

_MENTION = "\0"


def whole_trace(trace: Trace) -> WholeTrace:
    """The figures to keep of a trace that is about to be cut.

    A reason may quote the trace, and the excerpt may be redacted when the whole is long gone. So
    the reason that the doctor gives for the redacted trace is worked out now.
    """
    verdict = examine(open_set(trace)).verdict
    without_text = examine(open_set(redacted(trace))).verdict
    is_the_same = without_text.kind == verdict.kind
    return WholeTrace(
        tally=tally_of(trace),
        verdict=verdict.kind,
        reason=_without_advice(verdict.reason),
        redacted_reason=_without_advice(without_text.reason) if is_the_same else None,
    )


def _without_advice(text: str) -> str:
    """The text without the sentences that name an option or a job, which each door words anew."""
    sentences = re.split(r"(?<=\.) ", worded(text, lambda mention: _MENTION))
    return " ".join(sentence for sentence in sentences if _MENTION not in sentence)

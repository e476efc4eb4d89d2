"""The verdict where there are excerpts. A few chosen steps prove nothing of a whole answer."""

from typing import cast

from tracing.features.doctor.verdict import Kind, Verdict
from tracing.format.trace import Excerpt

_UNKNOWN = "this excerpt does not hold the whole trace's verdict. Examine the whole trace."
_FINDINGS = "Any findings are of the excerpt alone."
_SEVERAL = "these are only excerpts. Open each one by itself for the verdict on its whole trace."


def verdict_on_excerpts(excerpts: list[Excerpt]) -> Verdict:
    """The verdict that one excerpt holds of its whole trace; for any other, that it is unknown."""
    if len(excerpts) > 1:
        return Verdict("too little evidence", _SEVERAL)
    whole = excerpts[0].whole
    if whole is None:
        return Verdict("too little evidence", _UNKNOWN)
    kind = cast(Kind, whole.verdict)  # a later release's kind is shown as it is
    return Verdict(kind, f"in the whole trace, {whole.reason} {_FINDINGS}")

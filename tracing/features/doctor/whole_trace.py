"""The verdict where there are excerpts. A few chosen steps prove nothing of a whole answer."""

from typing import cast

from tracing.features.doctor.verdict import LEADS, Kind, Verdict
from tracing.format.trace import Excerpt

_CANNOT_JUDGE = "A few steps are too little to judge the drafter by."
_UNKNOWN = "This excerpt does not hold the whole trace's verdict. Examine the whole trace."
_SEVERAL = "These are only excerpts. Open each one by itself for the verdict on its whole trace."
_FINDINGS = "Any findings are about this excerpt alone."


def verdict_on_excerpts(excerpts: list[Excerpt]) -> Verdict:
    """The verdict that one excerpt holds of its whole trace; for any other, that it is unknown."""
    if len(excerpts) > 1:
        return Verdict("too little evidence", _SEVERAL, headline=_CANNOT_JUDGE)
    whole = excerpts[0].whole
    if whole is None:
        return Verdict("too little evidence", _UNKNOWN, headline=_CANNOT_JUDGE)
    kind = cast(Kind, whole.verdict)
    lead = LEADS.get(kind, f"The verdict is “{kind}”.")  # a later release may have more kinds
    reason = whole.reason[:1].upper() + whole.reason[1:]  # a released one begins in lower case
    headline = f"In the whole trace, {lead[0].lower()}{lead[1:]}"
    return Verdict(kind, f"{reason} {_FINDINGS}", headline=headline)

"""The lossless check: is a greedy trace's output what plain decoding gives?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable
from tracing.features.doctor.examination import Finding
from tracing.format.tokens import token_text
from tracing.format.trace import Trace
from tracing.request.models import DRAFTER_OPTIONS
from tracing.request.options import Options, options_from
from tracing.request.unused import changed_from, choices_in
from tracing.runs.tables.trace_set import TraceSet

# Block and one-token passes round differently, so a margin of a few units in the last place of
# the top logit decides nothing. Each entry is (absolute floor, share of that logit).
_TIE = {"float32": (1e-3, 0.0), "float16": (0.02, 2**-8), "bfloat16": (0.07, 2**-6)}
_SAMPLED = (
    "A sampled answer equals plain decoding in distribution, not token by token. "
    "Record the prompt at temperature 0 to check it."
)


@dataclass(frozen=True)
class Check:
    """All but the first two fields describe the difference that decides the verdict."""

    verdict: Literal["identical", "near-tie", "mismatch"]
    tokens: int
    differences: int = 0
    index: int | None = None  # in the output
    recorded: str | None = None
    plain: str | None = None
    margin: float | None = None  # plain decoding's logit for its token, less that for the trace's

    def finding(self, of: str = "") -> Finding:
        """`of` names the trace, where there are several."""
        if self.verdict == "mismatch":
            advice = "Check that the target and its revision are those that made the trace."
            return Finding("not-lossless", "error", f"{of}{self}", advice)
        return Finding("lossless", "note", f"{of}{self}", "That output is sound.")

    def __str__(self) -> str:
        if self.verdict == "identical":
            return f"Identical: plain decoding gives the same {self.tokens} tokens."
        where = (
            f"at output token {self.index} the trace has {self.recorded!r} and plain decoding "
            f"{self.plain!r}, with a logit margin of {self.margin:.4g}"
        )
        if self.verdict == "near-tie":
            return f"Near-tie: {where}. Rounding decides such ties; no token differs by more."
        return f"Mismatch: {where}. That is more than rounding explains."


def check_trace(trace: Trace, changes: Mapping[str, Any], listener: Listener = NOBODY) -> Check:
    """Check one greedy trace, with `changes` to where its target lies and how it loads."""
    drafting = {name: x for name, x in choices_in(changes).items() if name in DRAFTER_OPTIONS}
    if drafting:
        for name in changed_from(trace, drafting):
            listener.tell(Advice("The check runs no drafter, so it ignores ", Use(name), "."))
    return check(trace, options_from(trace, changes), listener.progress)


def check(trace: Trace, options: Options, progress: Progress = silent) -> Check:
    """Plain decoding reads the trace's own tokens, so one near-tie cannot hide a later mismatch."""
    from dflash2.known_text.teacher_forcing import plain_logits

    output = trace.output.token_ids
    if trace.run.sampling.temperature > 0:
        raise UserError(_SAMPLED)
    if not output:
        raise UserError("The trace has no output to check.")
    options = replace(options, models=options.models.without_drafter())
    found = []
    with MODELS.pytorch(options, progress) as engine:
        check_replayable(engine, trace)
        dtypes = (trace.run.dtype, engine.describe(options.settings).dtype)
        floor, share = max(_TIE.get(dtype, _TIE["bfloat16"]) for dtype in dtypes)
        rows = plain_logits(engine.target, trace.prompt.token_ids, output, options.settings)
        for index, (token, logits) in enumerate(zip(output, rows, strict=True)):
            progress("Decoding plainly", index / len(output))
            if (best := int(logits.argmax())) != token:
                margin = float(logits[best].float() - logits[token].float())
                tie = margin <= max(floor, share * abs(float(logits[best])))
                texts = [token_text(engine.chat.token(i)) for i in (token, best)]
                verdict: Literal["near-tie", "mismatch"] = "near-tie" if tie else "mismatch"
                found.append(Check(verdict, len(output), 0, index, texts[0], texts[1], margin))
    if not found:
        return Check("identical", len(output))
    worst = next((one for one in found if one.verdict == "mismatch"), found[0])
    return replace(worst, differences=len(found))


def check_set(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[Finding]:
    """Check every greedy trace. The findings say how many that was."""
    if len(traces) == 1:
        return [check_trace(traces.load(0), changes, Listener(progress=progress)).finding()]
    greedy = [
        i for i, x in enumerate(traces.headers) if x.tokens and not x.run.sampling.temperature
    ]
    if not greedy:
        raise UserError(_SAMPLED)
    results = {}
    for done, number in enumerate(greedy):
        place, trace = f"Checking trace {number + 1}", traces.load(number)
        report = partial(_within, progress, place, done / len(greedy))
        results[number] = check(trace, options_from(trace, changes), report)
    wrong = [x.finding(f"Trace {n + 1}. ") for n, x in results.items() if x.verdict == "mismatch"]
    ties = sum(result.verdict == "near-tie" for result in results.values())
    text = (
        f"Checked {len(greedy)} of {len(traces)} traces: {len(greedy) - ties - len(wrong)} are "
        f"identical to plain decoding, {ties} differ only at near-ties, and {len(wrong)} by more."
    )
    rest = "The others are sampled or empty, and cannot be checked." * (len(greedy) < len(traces))
    if wrong:
        return [*wrong, Finding("not-lossless", "error", text, rest or "Open each that is named.")]
    return [Finding("lossless", "note", text, rest or "Their output is sound.")]


def _within(progress: Progress, text: str, share: float, *own: object) -> None:
    progress(text, share)

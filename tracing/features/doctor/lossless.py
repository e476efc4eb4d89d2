"""The lossless check: is a greedy trace's output what plain decoding gives?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from dflash2.advice import Advice, Use
from dflash2.english import counted, quoted
from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.engines.interface import Progress, silent
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable
from tracing.features.doctor.finding import Finding
from tracing.format.tokens import token_text
from tracing.format.trace import Run, Trace
from tracing.request.loading_again import loading_notices
from tracing.request.models import DRAFTER_OPTIONS
from tracing.request.options import Options, options_from
from tracing.request.unused import changed_from, choices_in
from tracing.runs.sameness import other_quantization
from tracing.runs.tables.trace_set import TraceSet
from tracing.runs.trace_names import trace_name

if TYPE_CHECKING:
    from tracing.engines.pytorch import TransformersEngine

# Block and one-token passes round differently, so a margin of a few units in the last place of
# the top logit decides nothing. Each entry is (absolute floor, share of that logit).
_TIE = {"float32": (1e-3, 0.0), "float16": (0.02, 2**-8), "bfloat16": (0.07, 2**-6)}
_SAMPLED = (
    "A sampled answer cannot be checked token by token, since it differs from run to run even with "
    "no drafter. Record the prompt at temperature 0 to check it."
)


class CannotCheck(UserError):
    """The target here is not quantised as the trace's was, so a difference shows nothing."""


@dataclass(frozen=True)
class Check:
    """The result of the lossless check.

    The fields from `index` on describe the difference that decides the verdict.
    """

    verdict: Literal["identical", "near-tie", "mismatch"]
    """Whether the tokens are the same, differ only as rounding explains, or differ by more."""
    tokens: int
    """How many tokens were checked."""
    differences: int = 0
    """How many of them plain decoding would not write."""
    index: int | None = None
    """The token's place in the answer, from 0."""
    recorded: str | None = None
    """The token that the trace has there."""
    plain: str | None = None
    """The token that plain decoding prefers there."""
    margin: float | None = None
    """Plain decoding's logit for its own token, less that for the trace's."""
    swing: float | None = None
    """How far a quantised target's rounding moves such a margin, if that was measured."""

    def finding(self, of: str = "") -> Finding:
        """Return the result as a finding of the doctor. `of` names the trace among several."""
        if self.verdict == "mismatch":
            advice = "Check that the target and its revision are those that made the trace."
            return Finding("not-lossless", "error", f"{of}{self}", advice)
        return Finding("lossless", "note", f"{of}{self}", "Drafting did not harm that answer.")

    def __str__(self) -> str:
        if self.verdict == "identical":
            tokens = counted(self.tokens, "token")
            return f"Identical: with no drafter, the target writes the same {tokens}."
        assert self.recorded is not None and self.plain is not None
        where = (
            f"token {self.index} of the answer is {quoted(self.recorded)}, but with no drafter the "
            f"target prefers {quoted(self.plain)}, by {self.margin:.4g} in its logits"
        )
        if self.verdict == "near-tie":
            text = f"Near-tie: {where}. Rounding explains that, and any other difference here."
        else:
            text = f"Mismatch: {where}. That is more than rounding explains."
        if self.swing is not None:
            text += (
                " This target is quantised, and its rounding alone moves such a gap by up to "
                f"{self.swing:.2g} when it reads several tokens at once."
            )
        return text


def check_trace(trace: Trace, changes: Mapping[str, Any], listener: Listener = NOBODY) -> Check:
    """Check one greedy trace, with `changes` to where its target lies and how it loads."""
    choices = choices_in(changes)
    drafting = {name: value for name, value in choices.items() if name in DRAFTER_OPTIONS}
    if drafting:
        for name in changed_from(trace, drafting):
            listener.tell(Advice("The check runs no drafter, so it ignores ", Use(name), "."))
    checked = check(trace, _target_options(trace, changes), listener.progress)
    for notice in loading_notices([trace.run], changes):
        listener.tell(notice)
    return checked


def _target_options(trace: Trace, changes: Mapping[str, Any]) -> Options:
    """The options that load a trace's target alone, so that no method needs to be named."""
    return options_from(trace, {**changes, "drafter": "none"})


def check(trace: Trace, options: Options, progress: Progress = silent) -> Check:
    """Compare a trace's output with plain decoding, token by token.

    Plain decoding reads the trace's own tokens, so one near-tie cannot hide a later mismatch.
    """
    from dflash2.known_text.rounding import swing_between_widths

    output = trace.output.token_ids
    if trace.run.sampling.temperature > 0:
        raise UserError(_SAMPLED)
    if not output:
        raise UserError("The trace has no output to check.")
    options = replace(options, models=options.models.without_drafter())
    with MODELS.pytorch(options, progress) as engine:
        check_replayable(engine, trace)
        here = engine.describe(options.settings)
        differences = list(_differences(engine, trace, options.settings, progress))
        if _mismatches(differences):
            _refuse_another_quantization(trace.run, here)
        if _mismatches(differences) and here.target.quantization:
            progress("Measuring the quantised target's rounding", None)
            swing = swing_between_widths(engine.target, trace.prompt.token_ids, output)
            differences = [_given_swing(difference, swing) for difference in differences]
    if not differences:
        return Check("identical", len(output))
    worst = (_mismatches(differences) or differences)[0]
    if worst.swing is not None and worst.verdict == "near-tie":
        worst = max(differences, key=lambda difference: difference.margin or 0)
    return replace(worst, differences=len(differences))


def _differences(
    engine: "TransformersEngine", trace: Trace, settings: Settings, progress: Progress
) -> Iterator[Check]:
    """Each token that plain decoding would not write, judged by the precision of both runs."""
    from dflash2.known_text.teacher_forcing import plain_logits

    output = trace.output.token_ids
    dtypes = (trace.run.dtype, engine.describe(settings).dtype)
    floor, share = max(_TIE.get(dtype, _TIE["bfloat16"]) for dtype in dtypes)
    rows = plain_logits(engine.target, trace.prompt.token_ids, output, settings)
    for index, (token, logits) in enumerate(zip(output, rows, strict=True)):
        progress("Decoding with no drafter", index / len(output))
        best = int(logits.argmax())
        if best == token:
            continue
        margin = float(logits[best].float() - logits[token].float())
        is_tie = margin <= max(floor, share * abs(float(logits[best])))
        yield Check(
            verdict="near-tie" if is_tie else "mismatch",
            tokens=len(output),
            index=index,
            recorded=token_text(engine.chat.token(token)),
            plain=token_text(engine.chat.token(best)),
            margin=margin,
        )


def _mismatches(differences: list[Check]) -> list[Check]:
    return [difference for difference in differences if difference.verdict == "mismatch"]


def _given_swing(difference: Check, swing: float) -> Check:
    """A difference judged again, for a target whose own rounding moves a margin by `swing`."""
    assert difference.margin is not None
    verdict = "near-tie" if difference.margin <= swing else difference.verdict
    return replace(difference, verdict=verdict, swing=swing)


def _refuse_another_quantization(recorded: Run, here: Run) -> None:
    """Refuse to judge a difference if the two targets' quantisations could explain it."""
    then = recorded.target.quantization_name or "none"
    now = here.target.quantization_name or "none"
    if then != "none" and recorded.engine != here.engine:
        why = f"vLLM ran the target quantised ({then}), which Transformers does not repeat exactly"
    elif not other_quantization(recorded, here):
        return
    elif then == now:
        why = f"the trace's target was quantised with other settings of {then} than the one here"
    else:
        why = f"the trace's target had the quantisation {then}, and the one here has {now}"
    raise CannotCheck(
        f"The trace cannot be checked: {why}. The target here writes other tokens, and the "
        "quantisation may be the only reason."
    )


def check_set(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[Finding]:
    """Check every greedy trace. The findings say how many that was."""
    if len(traces) == 1:
        return [check_trace(traces.load(0), changes, Listener(progress=progress)).finding()]
    greedy = [
        number
        for number, header in enumerate(traces.headers)
        if header.tokens and not header.run.sampling.temperature
    ]
    if not greedy:
        raise UserError(_SAMPLED)
    checks = {}
    for done, number in enumerate(greedy):
        trace = traces.load(number)
        name = trace_name(traces, number)
        report = partial(_fixed_progress, progress, f"Checking {name}", done / len(greedy))
        checks[name] = check(trace, _target_options(trace, changes), report)
    return _findings_of_set(checks, len(traces))


def _fixed_progress(progress: Progress, text: str, share: float, *ignored: object) -> None:
    """Report the set's progress, in place of the progress within one trace."""
    progress(text, share)


def _findings_of_set(checks: Mapping[str, Check], set_size: int) -> list[Finding]:
    """A finding for each mismatch, and one for the whole set. `checks` are by trace name."""
    mismatches = [
        checked.finding(f"Checked {name}. ")
        for name, checked in checks.items()
        if checked.verdict == "mismatch"
    ]
    ties = sum(checked.verdict == "near-tie" for checked in checks.values())
    identical = len(checks) - ties - len(mismatches)
    text = (
        f"Checked {len(checks):,} of {set_size:,} traces against the target with no drafter. "
        f"Identical: {identical:,}. Different only by rounding: {ties:,}. Different by more: "
        f"{len(mismatches):,}."
    )
    if len(checks) < set_size:
        advice = "The others are sampled or empty, and cannot be checked."
    elif mismatches:
        advice = "Open the traces that the other errors name."
    else:
        advice = "Drafting did not harm these answers."
    if mismatches:
        return [*mismatches, Finding("not-lossless", "error", text, advice)]
    return [Finding("lossless", "note", text, advice)]

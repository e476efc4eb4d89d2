"""Checks on requests as they were served: what was not honoured, and engine against drafter."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dflash2.advice import Advice, Use
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding
from tracing.format.trace import Counters
from tracing.runs.sameness import same_drafting
from tracing.runs.tables.header import Header
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.intervals import interval, over_units, z_score

# Shares of the replay's acceptance length. Less than the first is rounding and counting; to agree,
# the interval must rule out the second.
_NEGLIGIBLE, _MATERIAL = 0.02, 0.05
_FEWEST_REQUESTS, _FEWEST_STEPS = 3, 50
_GROSS = 1.5  # times the replay's steps, which needs no interval
# The variance of a sound server's extra steps on greedy text. Rounding gave 0.024 a step between
# bfloat16 and float32 (benchmarks/logs.py), and engines may count a request's last step or not.
_ROUNDING_A_STEP, _COUNTING_A_REQUEST, _SURE = 0.03, 0.25, 3.0
_ONE_SIDED = 1.645  # standard errors
_MOST_UNLIKELY = 0.1  # of a log's tokens


@dataclass(frozen=True)
class _Pair:
    header: Header
    served: Counters


def changed_requests(evidence: Evidence) -> Iterator[Finding]:
    headers = evidence.headers
    if lost := Counter(name for header in headers for name in header.not_honoured):
        yield Finding(
            "not-honoured",
            "warning",
            f"Asked for and not honoured: {_counted(lost, len(headers), '; ')}.",
            "These figures are for the request without that. A server's may differ.",
        )
    if notices := Counter(notice for header in headers for notice in header.notices):
        advice = "Check that the prompt, as the target read it, is what you meant."
        yield Finding("request-notice", "note", _counted(notices, len(headers), " "), advice)


def _counted(counts: Counter[str], total: int, between: str) -> str:
    named = [x + f" ({n} of {total} traces)" * (total > 1) for x, n in counts.most_common(8)]
    return between.join(named + [f"and {len(counts) - 8} more"] * (len(counts) > 8))


def other_text(evidence: Evidence) -> Iterator[Finding]:
    if (share := _unlikely_share(evidence)) > _MOST_UNLIKELY:
        yield Finding(
            "text-differs",
            "warning",
            f"The target would not have written {share:.0%} of the logged tokens, with these "
            "sampling settings. So some rejections here are not the drafter's fault.",
            Advice(
                "If the server sampled, give its ",
                Use("temperature"),
                ". Otherwise check that ",
                Use("target"),
                " is the model that wrote the answers, with the same chat template.",
            ),
        )


def _unlikely_share(evidence: Evidence) -> float:
    numbers = [number for number, header in enumerate(evidence.headers) if header.logged]
    if not numbers:
        return 0.0
    steps = evidence.traces.only(numbers).steps("impossible", "length")
    return float(steps.impossible.sum() / steps.length.sum()) if len(steps) else 0.0


def engine_or_drafter(evidence: Evidence) -> Iterator[Finding]:
    """The server's steps against the replay's, for the same answers. One finding a drafter."""
    runs = evidence.runs
    groups: list[list[int]] = []
    for number, header in enumerate(evidence.headers):
        if not header.logged:
            continue
        alike = [group for group in groups if same_drafting(runs[group[0]], header.run)]
        if alike:
            alike[0].append(number)
        else:
            groups.append([number])
    for numbers in groups:
        yield _verdict(Evidence(evidence.traces.only(numbers)))


def _verdict(evidence: Evidence) -> Finding:
    headers = evidence.headers
    counted = [(x, x.logged.counters) for x in headers if x.logged and x.logged.counters]
    if not counted:
        return _cannot_tell(
            "The log has no counters, so the server's own acceptance is unknown.",
            "`dflash2-lens trace --server URL --prompts FILE` collects a log that has them.",
        )
    if ablation := headers[0].run.ablation:
        return _cannot_tell(
            f"The replay ran with the ablation {ablation}, and no server switches that part off.",
            Advice("Replay the log without ", Use("ablate"), "."),
        )
    reasons = Counter(filter(None, (_unlike_served(header) for header, _ in counted)))
    pairs = [_Pair(x, served) for x, served in counted if not _unlike_served(x)]
    reasons += Counter({"no counters": len(headers) - len(counted)})
    left = "; ".join(f"{count} with {reason}" for reason, count in reasons.items())
    rest = f" Left out of {len(headers)} requests: {left}." * bool(left)
    if not pairs:
        advice = Advice(
            "Replay with the server's own target and chat template, as ", Use("target"), "."
        )
        return _cannot_tell(f"No request could be compared.{rest}", advice)
    if _unlikely_share(evidence) > _MOST_UNLIKELY:
        text = "The logged answers are not what this target writes with these settings."
        return _cannot_tell(text, "Settle `text-differs` first.")
    return _other_block(pairs) or _compared(pairs, rest)


def _unlike_served(header: Header) -> str:
    """Why the replay is not of the same text under the same rules; empty if it is."""
    assert header.logged is not None
    prompt, output = header.logged.prompt_tokens, header.logged.output_tokens
    if header.not_honoured:
        return "something that was not honoured"
    if header.run.verified < header.run.slots:
        return "fewer drafts verified than drafted, which no server does"
    if header.status != "complete" or not header.steps:
        return "an answer that was too short or not finished"
    if prompt not in (None, header.prompt_tokens):
        return "another number of prompt tokens than the server counted"
    if output is not None and abs(output - header.tokens) > 1 + 0.02 * output:
        return "another number of output tokens than the server counted"
    return ""


def _other_block(pairs: Sequence[_Pair]) -> Finding | None:
    run, stated = pairs[0].header.run, {pair.served.slots for pair in pairs}
    theirs = sum(x.served.drafted for x in pairs) / sum(x.served.steps for x in pairs)
    ours = sum(x.header.slots for x in pairs) / sum(x.header.steps for x in pairs)
    # Blocks are shortened near a length limit, so a mean is only near the block's size.
    if stated == {run.slots} or (None in stated and ours - 0.5 <= theirs <= run.slots + 0.5):
        return None
    slots = max(filter(None, stated), default=int(np.ceil(theirs)))
    return _cannot_tell(
        f"The server drafts {theirs:.1f} tokens a step, and the replay {ours:.1f}.",
        Advice(
            "Replay with the server's block: ",
            Use("block_size", slots + run.block_size - run.slots),
            ". If the server cuts drafts short by their confidence, turn that off for this test.",
        ),
    )


def _compared(pairs: Sequence[_Pair], rest: str) -> Finding:
    unique = list({pair.header.text: pair for pair in pairs}.values())  # a repeat proves no more
    tokens = [pair.header.tokens - 1 for pair in unique]
    theirs, ours = [x.served.steps for x in unique], [x.header.steps for x in unique]
    served, replayed = sum(tokens) / sum(theirs), sum(tokens) / sum(ours)
    change, run = served / replayed - 1, pairs[0].header.run
    estimate = over_units((tokens, theirs), less=(tokens, ours))
    low, high = (end / replayed for end in interval(estimate) or (served - replayed,) * 2)
    enough = len(unique) >= _FEWEST_REQUESTS and sum(ours) >= _FEWEST_STEPS
    spread = f" (95% interval {low:+.1%} to {high:+.1%})" * (enough and low < high)
    engine = " and ".join(sorted({pair.served.engine for pair in pairs}))
    drafter = run.drafter.name if run.drafter else "none"
    text = (
        f"On the same {len(unique)} answer{'s' * (len(unique) > 1)}, {engine} took {sum(theirs):,} "
        f"steps and the replay {sum(ours):,}: {served:.2f} tokens a step against {replayed:.2f}, a "
        f"change of {change:+.1%}{spread}. The replay's drafter is {drafter}.{rest}"
    )
    sampled = any(pair.header.run.sampling.temperature > 0 for pair in pairs)
    gross = sum(theirs) >= _GROSS * sum(ours) and sum(theirs) - sum(ours) >= ENOUGH
    noise = (_ROUNDING_A_STEP * sum(ours) + _COUNTING_A_REQUEST * len(unique)) ** 0.5
    past_noise = not sampled and sum(theirs) - sum(ours) > _SURE * noise
    # Another drafter also moves the steps past that noise, but both ways.
    past_noise &= z_score(np.subtract(theirs, ours)) > _ONE_SIDED
    if gross or (enough and (high < 0 or past_noise) and change < -_NEGLIGIBLE):
        text += f" Rounding explains {_SURE * noise:.0f} extra steps at most." * past_noise
        advice = (
            "If the server runs this same drafter, it loses drafts that the drafter can make. "
            "Check how it was converted and set up there: its layer ids, RoPE and precision."
        )
        advice += " The replay drafts greedily; have the server do so too, to be sure." * sampled
        return Finding("engine-differs", "warning", text, advice)
    if enough and low > 0 and change > _MATERIAL:
        advice = "The server does better than the replay. Replay with its own drafter and settings."
        advice += " It may draw its drafts, where a replay drafts greedily." * sampled
        return _cannot_tell(text, advice)
    if enough and low > -_MATERIAL:
        advice = "The engine is not the cause. What is lost here is the drafter's, on this text."
        return Finding("engines-agree", "note", text, advice)
    return _cannot_tell(text, "That is too little evidence either way. Replay more requests.")


def _cannot_tell(evidence: str, advice: str) -> Finding:
    text = f"The doctor cannot tell whether the engine loses drafts. {evidence}"
    return Finding("cannot-tell", "note", text, advice)


def against_the_server(replays: TraceSet) -> list[Finding]:
    """The findings on whether a log's server drafts as well as its replay does."""
    evidence = Evidence(replays)
    return [*other_text(evidence), *engine_or_drafter(evidence)]


CHECKS = (changed_requests, other_text, engine_or_drafter)

"""Checks on requests as they were served: what was not honoured, and engine against drafter."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dflash2.advice import Advice, Drop, Use
from dflash2.english import counted, in_a_sentence
from tracing.features.doctor.checks.drafter_settings import HARMLESS
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding
from tracing.format.trace import Counters, Run
from tracing.runs.sameness import same_drafting
from tracing.runs.tables.header import Header
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.change import over_same_prompts
from tracing.stats.intervals import interval, z_score

# Shares of the replay's acceptance length. Less than the first is rounding and counting; to agree,
# the interval must rule out the second.
_NEGLIGIBLE = 0.02
_MATERIAL = 0.05
_FEWEST_REQUESTS = 3
_FEWEST_STEPS = 50
_GROSS = 1.5  # times the replay's steps, which needs no interval
# The variance of a sound server's extra steps on greedy text. Rounding gave 0.024 a step between
# bfloat16 and float32 (benchmarks/logs.py), and engines may count a request's last step or not.
_ROUNDING_A_STEP = 0.03
_COUNTING_A_REQUEST = 0.25
_SURE = 3.0  # standard deviations of those extra steps
# The server is taken to make other drafts if its steps scatter round the replay's this widely:
_OTHER_DRAFTS_VARIANCE = 3.0  # times the variance that rounding and counting explain
_OTHER_DRAFTS_CHANCE = 0.001  # that rounding and counting alone would give such a scatter
_ONE_SIDED = 1.645  # standard errors
_MOST_UNLIKELY = 0.1  # of a log's tokens
_MISCOUNTED = 0.02  # of an answer's tokens, by which the server's count and ours may differ
_MOST_NAMED = 8
_OWN_DRAFTER = Advice("Set ", Use("drafter"), " to the server's own, and replay the log again.")


@dataclass(frozen=True)
class _Pair:
    """A logged request's replay, and the server's counters for the same answer."""

    header: Header
    served: Counters


def changed_requests(evidence: Evidence) -> Iterator[Finding]:
    """Report the parts of requests that were not honoured, and the notices on requests."""
    headers = evidence.headers
    if lost := Counter(name for header in headers for name in header.not_honoured):
        yield Finding(
            "not-honoured",
            "warning",
            f"Asked for, but not applied: {_commonest(lost, len(headers), '; ')}.",
            "The figures are for the request without that part, so a server's may differ.",
        )
    if notices := Counter(notice for header in headers for notice in header.notices):
        advice = "Check that the prompt, as the target read it, is what you meant."
        yield Finding("request-notice", "note", _commonest(notices, len(headers), " "), advice)


def _commonest(counts: Counter[str], traces: int, separator: str) -> str:
    """The commonest texts, each with the number of traces that have it, if there are several."""
    named = [
        f"{text} ({count:,} of {traces:,} traces)" if traces > 1 else text
        for text, count in counts.most_common(_MOST_NAMED)
    ]
    if len(counts) > _MOST_NAMED:
        named.append(f"and {len(counts) - _MOST_NAMED} more")
    return separator.join(named)


def other_text(evidence: Evidence) -> Iterator[Finding]:
    """Warn if the logged answers are not what this target would have written."""
    share = _unlikely_share(evidence)
    if share > _MOST_UNLIKELY:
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
    """The share of the logged tokens that the target could not have chosen."""
    numbers = [number for number, header in enumerate(evidence.headers) if header.logged]
    if not numbers:
        return 0.0
    steps = evidence.traces.only(numbers).steps("impossible", "length")
    return float(steps.impossible.sum() / steps.length.sum()) if len(steps) else 0.0


def engine_or_drafter(evidence: Evidence) -> Iterator[Finding]:
    """Compare the server's steps with the replay's, for the same answers: one finding a drafter."""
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
        yield _judge_the_server(Evidence(evidence.traces.only(numbers)))


def _judge_the_server(evidence: Evidence) -> Finding:
    """The finding on the replays that one drafter made."""
    headers = evidence.headers
    with_counters = [
        _Pair(header, header.logged.counters)
        for header in headers
        if header.logged and header.logged.counters
    ]
    if not with_counters:
        return _cannot_tell(
            "The log has no counters, so the server's own acceptance is unknown.",
            "Collect a log that has them, with `dflash2-lens trace --server URL --prompts FILE`.",
        )
    pairs = [pair for pair in with_counters if not _unlike_served(pair.header)]
    left_out = _left_out(with_counters, len(headers))
    if not pairs:
        advice = Advice(
            "Set ",
            Use("target"),
            " to the server's own model, with its chat template, and replay the log again.",
        )
        return _cannot_tell(f"No request could be compared.{left_out}", advice)
    if _unlikely_share(evidence) > _MOST_UNLIKELY:
        text = "The logged answers are not what this target writes with these settings."
        return _cannot_tell(
            text, "Replay the log with the server's own target and sampling settings."
        )
    return _other_block(pairs) or _compared(pairs, left_out)


def _changed_setting(run: Run) -> tuple[str, Advice] | None:
    """How the replay's drafter was changed from its checkpoint, and how to undo that."""
    if run.ablation:
        undo = Advice("Replay the log without ", Use("ablate"), ".")
        return f"with the ablation {run.ablation}, and no server switches that part off", undo
    has_selector = run.candidate_walk or run.drafter_settings.get("markov_rank")
    if has_selector and not run.selector:
        return "with the drafter's selector off", Advice(Drop("selector"), ", and replay the log.")
    if changed := sorted(run.checkpoint_settings.keys() - HARMLESS):
        undo = Advice("Replay the log without ", Use("overrides"), ".")
        return f"with {in_a_sentence(changed)} changed from the drafter's own", undo
    return None


def _left_out(with_counters: Sequence[_Pair], requests: int) -> str:
    """A sentence to append on the requests that cannot be compared; empty if all can."""
    reasons: Counter[str] = Counter()
    for pair in with_counters:
        if reason := _unlike_served(pair.header):
            reasons[reason] += 1
    if len(with_counters) < requests:
        reasons["no counters"] = requests - len(with_counters)
    if not reasons:
        return ""
    counts = "; ".join(f"{count:,} with {reason}" for reason, count in reasons.items())
    return f" Of {counted(requests, 'request')}, these were left out: {counts}."


def _unlike_served(header: Header) -> str:
    """Why the replay is not of the same text under the same rules; empty if it is."""
    assert header.logged is not None
    prompt = header.logged.prompt_tokens
    output = header.logged.output_tokens
    if header.not_honoured:
        return "a part that the replay could not apply"
    if header.run.verified < header.run.slots:
        return "fewer drafts verified than drafted, which no server does"
    if header.status != "complete" or not header.steps:
        return "an answer that was too short or not finished"
    if prompt not in (None, header.prompt_tokens):
        return "a prompt whose length in tokens differs from the server's count"
    if output is not None and abs(output - header.tokens) > 1 + _MISCOUNTED * output:
        return "an answer whose length in tokens differs from the server's count"
    return ""


def _other_block(pairs: Sequence[_Pair]) -> Finding | None:
    """The finding if the server drafts another number of tokens a step than the replay."""
    run = pairs[0].header.run
    stated = {pair.served.slots for pair in pairs}
    served = sum(pair.served.drafted for pair in pairs) / sum(pair.served.steps for pair in pairs)
    replayed = sum(pair.header.slots for pair in pairs) / sum(pair.header.steps for pair in pairs)
    # Blocks are shortened near a length limit, so a mean is only near the block's size.
    if stated == {run.slots} or (None in stated and replayed - 0.5 <= served <= run.slots + 0.5):
        return None
    slots = max((count for count in stated if count), default=int(np.ceil(served)))
    return _cannot_tell(
        f"The server makes {served:.1f} drafts a step, and the replay {replayed:.1f}.",
        Advice(
            "Replay with as many drafts as the server: ",
            Use("block_size", slots + run.block_size - run.slots),
            ". If the server cuts drafts short by their confidence, turn that off for this test.",
        ),
    )


class _StepCounts:
    """The steps that the server and the replay took for the same answers, and what they show."""

    def __init__(self, pairs: Sequence[_Pair]) -> None:
        unique = {pair.header.text: pair for pair in pairs}.values()  # a repeat proves no more
        tokens = [pair.header.tokens - 1 for pair in unique]
        served = [pair.served.steps for pair in unique]
        replayed = [pair.header.steps for pair in unique]
        self.answers = len(unique)
        self.served_steps = sum(served)
        self.replayed_steps = sum(replayed)
        self.enough = self.answers >= _FEWEST_REQUESTS and self.replayed_steps >= _FEWEST_STEPS
        self.sampled = any(pair.header.run.sampling.temperature > 0 for pair in pairs)

        # The server's acceptance length against the replay's, as a share of the replay's.
        self.served_length = sum(tokens) / self.served_steps
        self.replayed_length = sum(tokens) / self.replayed_steps
        self.change = self.served_length / self.replayed_length - 1
        most = 1 + max(pair.header.run.slots for pair in pairs)
        to_server = over_same_prompts((tokens, replayed), (tokens, served), most)
        self.low = self.high = self.change  # if every answer shows the same change
        if to_server.spread and (log_ratios := interval(to_server.spread.log_ratio)):
            self.low, self.high = np.expm1(log_ratios)

        self.extra_steps = self.served_steps - self.replayed_steps
        variance = _ROUNDING_A_STEP * self.replayed_steps + _COUNTING_A_REQUEST * self.answers
        self.explained_steps = _SURE * variance**0.5
        # Another drafter also moves the steps past that noise, but both ways.
        one_way = abs(z_score(np.subtract(served, replayed))) > _ONE_SIDED
        past_rounding = abs(self.extra_steps) > self.explained_steps
        self.past_noise = not self.sampled and past_rounding and one_way
        self.other_drafts = not self.sampled and _scatter_past_rounding(served, replayed)

    @property
    def server_loses(self) -> bool:
        if self.served_steps >= _GROSS * self.replayed_steps and self.extra_steps >= ENOUGH:
            return True
        beyond_chance = self.high < 0 or self.past_noise
        return self.enough and beyond_chance and self.change < -_NEGLIGIBLE

    @property
    def server_wins(self) -> bool:
        saved_steps = self.replayed_steps - self.served_steps
        if self.replayed_steps >= _GROSS * self.served_steps and saved_steps >= ENOUGH:
            return True
        beyond_chance = self.low > 0 or self.past_noise
        # Counting may leave out each request's last step, which is no gain.
        beyond_counting = saved_steps > self.answers
        return self.enough and beyond_chance and beyond_counting and self.change > _NEGLIGIBLE


def _scatter_past_rounding(served: Sequence[int], replayed: Sequence[int]) -> bool:
    """Whether the requests' steps differ, either way, by more than one drafter's would."""
    from scipy.special import chdtrc  # slow to import, and few commands need it

    variances = _ROUNDING_A_STEP * np.array(replayed) + _COUNTING_A_REQUEST
    squares = np.subtract(served, replayed) ** 2 / variances
    beyond_chance = chdtrc(len(squares), squares.sum()) < _OTHER_DRAFTS_CHANCE
    return bool(beyond_chance and squares.mean() > _OTHER_DRAFTS_VARIANCE)


def _compared(pairs: Sequence[_Pair], left_out: str) -> Finding:
    """The finding on requests that were served and replayed alike."""
    counts = _StepCounts(pairs)
    text = _figures(counts, pairs) + left_out
    if changed := _changed_setting(pairs[0].header.run):
        how, undo = changed
        return _cannot_tell(f"The replay ran {how}. {text}", undo)
    if counts.server_loses:
        if counts.past_noise:
            extra_steps = counted(round(counts.explained_steps), "extra step")
            text += f" Rounding explains {extra_steps} at most."
        text += " This assumes that the server runs the same drafter."
        advice = _what_to_check(pairs[0].header.run)
        if counts.sampled:
            advice += " The replay drafts greedily; have the server do so too, to be sure."
        return Finding("engine-differs", "warning", text, advice)
    if counts.server_wins:
        advice = Advice("The server does better than the replay. ", _OWN_DRAFTER)
        if counts.sampled:
            advice += " The server may also sample its drafts, while a replay drafts greedily."
        return _cannot_tell(text, advice)
    if counts.other_drafts:
        text += " Request by request, the numbers of steps differ by more than rounding explains."
        advice = Advice("The server has another drafter, or a much lower precision. ", _OWN_DRAFTER)
        return _cannot_tell(text, advice)
    if counts.enough and counts.low > -_MATERIAL and counts.change < _MATERIAL:
        advice = (
            "The engine is not the cause: this is what the drafter gives on this text. Open a "
            "trace to see why its drafts are rejected."
        )
        return Finding("engines-agree", "note", text, advice)
    return _cannot_tell(text, "That is too little evidence either way. Replay more requests.")


def _what_to_check(run: Run) -> str:
    """Where a server may have gone wrong with a drafter of this run's method."""
    if run.is_own_method:
        return "Check that the server runs this same method, in the same version."
    if not run.has_weights:
        return "Check the shortest and the longest match that the server's lookup is set to find."
    settings = "layer ids, RoPE and precision" if run.drafts_blocks else "precision"
    return f"Check how the drafter was converted and set up on the server: its {settings}."


def _figures(counts: _StepCounts, pairs: Sequence[_Pair]) -> str:
    """The sentences that give both sides' steps, and name the engine and the drafter."""
    answers = "answer" if counts.answers == 1 else f"{counts.answers:,} answers"
    engine = in_a_sentence(sorted({pair.served.engine for pair in pairs}))
    change = f"{counts.change:+.1%}"
    if counts.enough and counts.low < counts.high:
        change += f" (95% interval {counts.low:+.1%} to {counts.high:+.1%})"
    run = pairs[0].header.run
    return (
        f"For the same {answers}, {engine} took {counted(counts.served_steps, 'step')} and the "
        f"replay here took {counts.replayed_steps:,}. That is {counts.served_length:.2f} tokens a "
        f"step against {counts.replayed_length:.2f}, a change of {change}. The replay's drafter is "
        f"“{run.drafter.name if run.drafter else 'none'}”, and its target is “{run.target.name}”."
    )


def _cannot_tell(evidence: str, advice: str) -> Finding:
    return Finding("cannot-tell", "note", evidence, advice)


def on_the_engine(replays: TraceSet) -> list[Finding]:
    """The finding on the server's engine, for each drafter. Only a log with counters has any."""
    if not any(header.logged and header.logged.counters for header in replays.headers):
        return []
    return list(engine_or_drafter(Evidence(replays)))


def against_the_server(replays: TraceSet) -> list[Finding]:
    """The findings on whether a log's server drafts as well as its replay does."""
    evidence = Evidence(replays)
    return [*other_text(evidence), *engine_or_drafter(evidence)]


CHECKS = (changed_requests, other_text, engine_or_drafter)

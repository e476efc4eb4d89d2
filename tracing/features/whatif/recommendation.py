"""What to deploy: the best policy that a server can run, and what an unavailable one would add.

With costs the best policy is the fastest. Without them it is the one with the fewest steps.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dflash2.advice import join_advice
from dflash2.english import counted
from tracing.features.whatif.engine_settings import (
    SERVERS,
    can_be_set,
    near_relatives,
    note_on,
    servers_with,
    setting_here,
    settings_by_engine,
)
from tracing.features.whatif.policies import PLAIN, Policy
from tracing.features.whatif.policy_results import PolicyResult
from tracing.format.trace import Run
from tracing.stats.costs import Costs

_LEAST_GAIN = 0.005  # a smaller one would read as 0%
_NEEDS_COSTS = " Fewer steps are not always faster: speed needs costs, the time that a step takes."
_HAVE_A_SELECTOR = ("dflash2", "dspark")


@dataclass(frozen=True)
class ServerChoice:
    """The best policy that one server can run, and its setting there."""

    engine: str
    version: str | None
    policy: str
    setting: str
    was_run: bool  # if not, the setting was only read from the engine's source
    steps: float
    speed_up: float | None  # over plain decoding
    note: str | None


@dataclass(frozen=True)
class Recommendation:
    """The policy to deploy, and how to set it."""

    # What to change to. None unless a policy is clearly better than the baseline, or the baseline
    # is slower than plain decoding.
    policy: str | None
    text: str  # a line with the advice, a line with its reasons, and a line for each alternative
    settings: dict[str, str] = field(default_factory=dict)  # by engine: of `policy`, else of `best`
    best: str | None = None  # of those that a server can run, however small its lead
    confirmed: bool = False  # whether the lead of `best` is beyond the error
    unavailable: str | None = None  # a better policy, which no server has
    servers: list[ServerChoice] = field(default_factory=list)


@dataclass(frozen=True)
class _Contest:
    """The policies that can be ranked, by speed if there are costs and else by steps."""

    run: Run
    rows: Mapping[Policy, PolicyResult]  # the baseline first
    costs: Costs | None

    @property
    def timed(self) -> bool:
        return self.costs is not None

    @property
    def baseline(self) -> Policy:
        return next(iter(self.rows))

    @property
    def runner(self) -> str:
        """Who must be able to run a policy for it to be advised. No server has a user's method."""
        return "this program or a server" if self.run.is_own_method else "a server"

    def merit(self, policy: Policy) -> float:
        """A policy's speed-up, or its tokens a step."""
        row = self.rows[policy]
        return round((row.speed_up or 0) if self.timed else row.acceptance_length, 9)

    def ranking(self) -> list[Policy]:
        """The best first. A tie goes to the baseline, and then to what more servers have."""

        def rank(policy: Policy) -> tuple[float, bool, int]:
            return self.merit(policy), policy == self.baseline, len(servers_with(policy, self.run))

        return sorted(self.rows, key=rank, reverse=True)

    def interval(self, policy: Policy) -> tuple[float, float] | None:
        """The interval of a policy's change from the baseline, if it has one."""
        row = self.rows[policy]
        low, high = (row.speed_low, row.speed_high) if self.timed else (row.low, row.high)
        return None if low is None or high is None else (low, high)

    def differs_clearly(self, policy: Policy) -> bool:
        """Whether a policy is better or worse than the baseline over its whole interval."""
        interval = self.interval(policy)
        return interval is not None and not interval[0] <= 0 <= interval[1]

    def label(self, policy: Policy) -> str:
        return policy.label(self.run)

    def named(self, policy: Policy) -> str:
        """A policy's name with its meaning, for a sentence."""
        if policy == PLAIN:
            return policy.spec
        words = self.rows[policy].meaning
        return f"{policy.spec} ({words[0].lower()}{words[1:]})"


def recommend(run: Run, rows: Mapping[Policy, PolicyResult], costs: Costs | None) -> Recommendation:
    """Choose among these policies, of which the first is the baseline.

    With `costs`, the rows have speeds, and plain decoding is among them.
    """
    baseline = next(iter(rows))
    if costs and rows[baseline].speed_up is None:
        request = (
            f"Give the target's time for {run.verified + 1} tokens, which is what a step of this "
            "run verifies."
        )
        return Recommendation(None, request)
    rankable = {
        policy: row
        for policy, row in rows.items()
        if policy.kind != "oracle" and (row.speed_up or not costs)
    }
    contest = _Contest(run, rankable, costs)
    ranking = contest.ranking()
    servable = [policy for policy in ranking if can_be_set(policy, run)]
    best = servable[0]
    change_to = _change_to(contest, servable)
    doubt = _doubt(contest, servable)
    unavailable = ranking[0]
    is_worth_naming = contest.merit(unavailable) > (1 + _LEAST_GAIN) * contest.merit(best)

    alternatives = []
    if costs is None:
        headline = _steps_headline(contest, best)
        reasons = _steps_words(contest, best) + doubt + _NEEDS_COSTS
    else:
        headline = _speed_headline(contest, change_to, costs)
        reasons = _speed_words(contest, change_to or baseline, costs)
        if best == (change_to or baseline):
            reasons += doubt
        elif change_to is None:
            reasons += f" {_maybe_faster_words(contest, best)}{doubt}"
        else:
            alternatives.append(_maybe_faster_words(contest, best) + doubt)
    if best != PLAIN and not best.looks_up(run):
        reasons += _altered_drafter_words(run)
    if is_worth_naming:
        alternatives.append(_unavailable_words(contest, unavailable, best))
    text = join_advice("\n", [headline, reasons, *alternatives])
    return Recommendation(
        policy=change_to.spec if change_to else None,
        text=text,
        settings=settings_by_engine(change_to or best, run),
        best=best.spec,
        confirmed=not doubt,
        unavailable=unavailable.spec if is_worth_naming else None,
        servers=_server_choices(contest, servable),
    )


def _change_to(contest: _Contest, servable: list[Policy]) -> Policy | None:
    """The best policy that is clearly better than the baseline and no slower than plain decoding.

    A baseline that is slower than plain decoding is never kept, even if that is unconfirmed.
    """
    baseline_merit = contest.merit(contest.baseline)
    plain_merit = 1
    for policy in servable:
        merit = contest.merit(policy)
        if merit > baseline_merit and merit >= plain_merit and contest.differs_clearly(policy):
            return policy
    return servable[0] if baseline_merit < plain_merit else None


def _doubt(contest: _Contest, servable: list[Policy]) -> str:
    """The sentence that says why the best policy's lead is unconfirmed, or "" if it is confirmed.

    The lead is over the baseline. The baseline's own is over the runner-up.
    """
    rivals = [policy for policy in servable if policy != contest.baseline]
    if not rivals or contest.differs_clearly(rivals[0]):
        return ""
    subject = "That gain"
    if servable[0] == contest.baseline:
        subject = f"Its lead over {contest.label(rivals[0])}"
    if contest.interval(rivals[0]) is None:
        return f" {subject} is unconfirmed: this is too little text. Try more prompts."
    remedy = "more prompts"
    if contest.costs and contest.costs.error:
        remedy = "more prompts or steadier timings"
    return f" {subject} is unconfirmed: it lies within the error, which {remedy} would narrow."


def _speed_headline(contest: _Contest, change_to: Policy | None, costs: Costs) -> str:
    """What to do, in one sentence, which says so if the costs are assumed."""
    if change_to is None:
        kept = contest.named(contest.baseline)
        action = f"keep {kept}: no policy that {contest.runner} can run is clearly faster"
    else:
        verb = "switch to" if contest.differs_clearly(change_to) else "try"
        action = f"{verb} {contest.named(change_to)}: {_gain(contest, change_to)} faster"
    if costs.are_assumed:
        return f"If the assumed costs hold, {action}."
    return f"{action[0].upper()}{action[1:]}."


def _gain(contest: _Contest, policy: Policy) -> str:
    """By how much a policy is faster than the baseline."""
    change = contest.rows[policy].speed_change or 0
    return f"about {change:.0%}" if change > _LEAST_GAIN else "under 1%"


def _interval_words(contest: _Contest, policy: Policy) -> str:
    if interval := contest.interval(policy):
        return f" The gain's 95% interval is {interval[0]:+z.0%} to {interval[1]:+z.0%}."
    return ""


def _speed_words(contest: _Contest, advised: Policy, costs: Costs) -> str:
    """The speeds behind the headline."""
    baseline = contest.baseline
    only = "only " if contest.merit(baseline) < 1 else ""
    speed_now = f"{only}{contest.merit(baseline):.2f}×"
    if advised == baseline:
        words = f"it has {speed_now} the speed of plain decoding"
    elif advised == PLAIN:
        words = f"{contest.named(baseline)} has {speed_now} the speed of plain decoding"
    else:
        words = (
            f"it would have {contest.merit(advised):.2f}× the speed of plain decoding, against "
            f"{speed_now} now, with {contest.named(baseline)}"
        )
    return f"At {costs.phrase}, {words}.{_interval_words(contest, advised)}"


def _maybe_faster_words(contest: _Contest, best: Policy) -> str:
    return (
        f"The fastest may be {contest.named(best)}, by {_gain(contest, best)} over "
        f"{contest.label(contest.baseline)}.{_interval_words(contest, best)}"
    )


def _steps_headline(contest: _Contest, best: Policy) -> str:
    """Which policy takes the fewest steps, in one sentence."""
    if best == contest.baseline:
        return (
            f"Of the policies that {contest.runner} can run, {contest.named(best)} takes the "
            "fewest steps."
        )
    saved = 1 - contest.rows[best].steps / contest.rows[contest.baseline].steps
    share = f"{saved:.0%}" if saved > _LEAST_GAIN else "under 1%"
    return f"With {contest.named(best)}, this text takes {share} fewer steps."


def _steps_words(contest: _Contest, best: Policy) -> str:
    """The counts behind the headline."""
    steps = counted(round(contest.rows[best].steps), "step")
    if best == contest.baseline:
        return f"It is the policy in use, and takes {steps}."
    baseline_steps = contest.rows[contest.baseline].steps
    baseline = contest.named(contest.baseline)
    return f"It takes {steps}, against {baseline_steps:,.0f} now, with {baseline}."


def _unavailable_words(contest: _Contest, unavailable: Policy, best: Policy) -> str:
    ratio = contest.merit(unavailable) / contest.merit(best)
    if contest.timed:
        gain = f"be {ratio - 1:.0%} faster than {contest.label(best)}"
    else:
        gain = f"take {1 - 1 / ratio:.0%} fewer steps than {contest.label(best)}"
    words = (
        f"On this text {contest.named(unavailable)} would {gain}, but no setting of vLLM, SGLang "
        "or llama.cpp is known to give it."
    )
    if relatives := near_relatives(unavailable, contest.run):
        words += f" You could measure something like it, with {' or '.join(relatives)}."
    if setting := setting_here(unavailable, contest.run):
        words += " This program runs it with " + setting + "."
    return words


def _altered_drafter_words(run: Run) -> str:
    """The caution for a run whose drafter is not as a server would load it."""
    if run.ablation or (run.method in _HAVE_A_SELECTOR and not run.selector):
        return " A server would take other steps, since this run has part of its drafter off."
    if run.checkpoint_settings and run.engine != "vllm":
        return " This run overrides the drafter's config, so a server needs the same values in it."
    return ""


def _server_choices(contest: _Contest, servable: list[Policy]) -> list[ServerChoice]:
    """Each server's best policy, for the servers that can run any."""
    run = contest.run
    choices = []
    for server in SERVERS:
        settings = {policy: server.setting(policy, run) for policy in servable}
        runnable = [(policy, setting) for policy, setting in settings.items() if setting]
        if not runnable:
            continue
        policy, setting = runnable[0]
        choice = ServerChoice(
            engine=server.engine,
            version=server.version,
            policy=policy.spec,
            setting=setting,
            was_run=server.was_run,
            steps=contest.rows[policy].steps,
            speed_up=contest.rows[policy].speed_up,
            note=note_on(server, policy, servable[0], run),
        )
        choices.append(choice)
    return choices

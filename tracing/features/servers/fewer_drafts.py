"""What fewer drafts a step would give, estimated from a server's survival by slot."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate

import pandas as pd

from dflash2.advice import Advice
from dflash2.english import counted
from dflash2.errors import UserError
from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile
from tracing.features.servers.counter_summary import CounterSummary, summarize_counters
from tracing.mentions import COMPARE, REPLAY_LOG
from tracing.stats.costs import Costs

_HOW_TO_GET_SLOTS = {
    VLLM: "vLLM gives it in its log's “SpecDecoding metrics” lines, and in /metrics.",
    SGLANG: "SGLang gives it only in responses: ask with `return_spec_tokens_details`.",
    LLAMA_CPP: "llama.cpp gives it in /metrics, and in its log if started with LLAMA_TRACE=1.",
}
_ROUNDING = 0.02  # tokens a step, in a sum of the rounded rates that engines log
_LEAST_GAIN = 0.1  # the estimates may be this far out: see docs/does-it-pay.md


@dataclass(frozen=True)
class DraftCount:
    """What one number of drafts a step gives. The speeds need costs that reach its width."""

    drafts: int
    acceptance_length: float
    estimate: bool  # if not, the length is the one that the server measured
    tokens_per_second: float | None  # of one request; always an estimate
    speed_up: float | None  # over plain decoding


@dataclass(frozen=True)
class FewerDrafts:
    """The result of what-if on a server's counters."""

    file: str
    engine: str
    blocks: list[DraftCount]
    advice: str
    warnings: list[str]
    costs_name: str | None  # what the advice calls the costs, if any were given

    def frames(self) -> dict[str, pd.DataFrame]:
        """The frame `blocks`, with the columns that it has for traces where both have them."""
        names = {
            "acceptance_length": "acceptance length",
            "tokens_per_second": "tokens a second",
            "speed_up": "speed-up",
        }
        frame = pd.DataFrame(map(asdict, self.blocks)).rename(columns=names)
        frame = frame.dropna(axis="columns", how="all")
        frame.attrs["advice"] = str(self.advice)
        return {"blocks": frame}


def fewer_drafts(
    files: Sequence[CounterFile], costs: str | None = None, needs_text: bool = False
) -> FewerDrafts:
    """Estimate each smaller number of drafts, by cutting the counted steps short.

    `needs_text` says that more was asked for, such as policies or other models, and is refused.
    """
    if len(files) > 1:
        raise UserError(
            Advice("What-if takes one file of counters. To set several side by side, use ", COMPARE)
            + "."
        )
    if needs_text:
        raise UserError(
            Advice(
                "Counters hold no text and name no models, so what-if can only estimate fewer "
                "drafts from them, with your server's costs. For the rest, replay a log of "
                "requests and answers with ",
                REPLAY_LOG,
                ".",
            )
        )
    summary = _summary_with_slots(files[0])
    typed_costs = Costs.parse(costs) if costs else None
    lengths = [1 + accepted for accepted in accumulate(summary.survival)]
    is_whole = abs(lengths[-1] - (summary.acceptance_length or 0)) <= _ROUNDING
    if is_whole and summary.acceptance_length:
        lengths[-1] = summary.acceptance_length
    rows = []
    for drafts, length in enumerate(lengths, 1):
        is_estimate = not is_whole or drafts < len(lengths)
        speed, speed_up = _speeds(length, drafts, typed_costs, _drafting_share(summary))
        rows.append(DraftCount(drafts, length, is_estimate, speed, speed_up))
    warnings = _warnings(summary, rows, typed_costs)
    costs_name = typed_costs.phrase if typed_costs else None
    lead, detail = advice_on(rows, costs_name)
    advice = f"{lead} " + detail
    return FewerDrafts(summary.file, summary.engine, rows, advice, warnings, costs_name)


def _summary_with_slots(file: CounterFile) -> CounterSummary:
    if not file.readings:
        raise UserError(
            f"{file.name} counts no drafts, so there are none to take away. Give the log or the "
            "/metrics of a server that has a drafter."
        )
    summary = summarize_counters(file)
    if not summary.survival:
        how = _HOW_TO_GET_SLOTS.get(file.engine)
        raise UserError(
            Advice(
                f"{file.name} does not say how often each slot's draft was accepted, which an "
                "estimate of fewer drafts needs. ",
                f"{how} Or replay" if how else "Replay",
                " a log of requests and answers with ",
                REPLAY_LOG,
                ".",
            )
        )
    return summary


def _drafting_share(summary: CounterSummary) -> float:
    """The share of the counted steps that drafted. The others verify only one token."""
    if summary.steps and summary.drafting_steps:
        return min(1, summary.drafting_steps / summary.steps)
    return 1


def _speeds(
    length: float, drafts: int, costs: Costs | None, drafting_share: float
) -> tuple[float | None, float | None]:
    """A request's tokens a second, and that over plain decoding's; neither without the costs."""
    step_costs = costs.of_steps(drafts) if costs else None
    if costs is None or step_costs is None:
        return None, None
    _, with_drafter = step_costs
    milliseconds = drafting_share * with_drafter[drafts] + (1 - drafting_share) * with_drafter[0]
    return float(1000 * length / milliseconds), float(length * costs.verify[1] / milliseconds)


def _warnings(summary: CounterSummary, rows: list[DraftCount], costs: Costs | None) -> list[str]:
    warnings = []
    if rows[-1].estimate and summary.acceptance_length:
        warnings.append(
            f"The figures by slot add up to {rows[-1].acceptance_length:.2f} tokens a step, but "
            f"the whole file gives {summary.acceptance_length:.2f}, so they cover only part of it."
        )
    if not summary.over_all_steps:
        warnings.append(
            "The file counts only the steps that drafted. If many did not, as with n-gram "
            "lookup, every figure here is too high."
        )
    if summary.groups:
        warnings.append(f"The figures mix {len(summary.groups)} ranks, models or runs.")
    if costs and costs.preset:
        warnings.append(costs.preset.source)
    if costs and costs.draft is None:
        warnings.append("The costs give no time for the drafter, so it is taken to need none.")
    if costs and rows[-1].speed_up is None:
        warnings.append(
            f"The costs go up to verifying {counted(max(costs.verify), 'token')}, but a step with "
            f"{counted(len(rows), 'draft')} verifies {len(rows) + 1}. No speed is estimated past "
            "the costs."
        )
    return warnings


def advice_on(rows: list[DraftCount], costs_name: str | None) -> tuple[str, str]:
    """A lead sentence and the rest: what the estimated speeds suggest, or how to get them."""
    now = rows[-1]
    if now.speed_up is None:
        return "To estimate the fastest number of drafts, give your server's costs.", (
            "Fewer drafts give fewer tokens a step, but each step is quicker. The costs are the "
            f"target's time to verify 1 token and {now.drafts + 1} tokens, and the drafter's time."
        )
    best = max(rows, key=lambda row: row.speed_up or 0)
    assert best.speed_up is not None
    confirm = Advice(" To confirm that, run the server both ways and use ", COMPARE, ".")
    if best.speed_up <= 1:
        return f"At {costs_name}, the server probably gains nothing from drafting.", (
            f"The best number of drafts gives an estimated {best.speed_up:.2f}× the speed with no "
            "drafter." + confirm
        )
    drafts_now = f"the {counted(now.drafts, 'draft')} that the server has"
    if best.speed_up <= (1 + _LEAST_GAIN) * now.speed_up:
        return f"At {costs_name}, fewer drafts would not be clearly faster.", (
            f"With {drafts_now}, it runs at an estimated {now.speed_up:.2f}× the speed with no "
            "drafter."
        )
    best_drafts = counted(best.drafts, "draft")
    return f"At {costs_name}, the server would probably be fastest with {best_drafts}.", (
        f"That gives an estimated {best.speed_up:.2f}× the speed with no drafter, against "
        f"{now.speed_up:.2f}× with {drafts_now}. The estimate holds if the whole block is still "
        f"drafted and only its start is verified (verify:{best.drafts}). It does not hold for a "
        "smaller block." + confirm
    )

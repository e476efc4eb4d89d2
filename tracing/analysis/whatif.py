"""What other ways of drafting would have given, from the recorded lattices alone.

Each path is judged against the text finally committed, at the recorded anchors. So these are
hindsight estimates: a real run would have put its anchors elsewhere.
"""

from collections.abc import Sequence
from statistics import median

import pandas as pd

from tracing.analysis.intervals import ratio_interval
from tracing.analysis.timing import steady_timings
from tracing.format.consistency import matching_prefix
from tracing.format.trace import Step, Trace
from tracing.tables import paths
from tracing.tables.outcomes import step_length

BASELINE, SELECTOR_OFF = "greedy walk", "selector off"
VITERBI, LIKELIEST, ORACLE = "Viterbi, best total score", "Viterbi, likeliest path", "oracle"
_SMALLER_K = (2, 4, 8)


def alternatives(
    trace: Trace, step: Step, ahead: Sequence[int], searches: bool = True
) -> dict[str, list[int]]:
    """Paths as token ids, by variant. `ahead` is the committed text after the anchor.

    `searches` adds the smaller K and the Viterbi paths, which take most of the time.
    """
    if not step.candidates:
        return {}
    run, candidates = trace.run, step.candidates
    scores = paths.score_array(step) if run.candidate_walk else None
    columns: dict[str, list[int]] = {}
    if scores is not None:
        columns = {BASELINE: paths.walk(scores), SELECTOR_OFF: [0] * len(candidates)}
        columns |= _searched(scores) if searches else {}
    elif not run.selector:
        columns = {BASELINE: [0] * len(candidates)}
    columns[ORACLE] = paths.oracle(candidates, ahead)
    found = {
        name: [row[column] for row, column in zip(candidates, chosen, strict=False)]
        for name, chosen in columns.items()
    }
    if run.sampling.temperature == 0 or run.draft_sampling == "greedy":
        found = {BASELINE: step.path} | found
        found[BASELINE] = step.path  # rounded scores may break a tie the other way
    return found


def _searched(scores: paths.Scores) -> dict[str, list[int]]:
    columns = {f"K = {k}": paths.walk(scores, k) for k in _SMALLER_K if k < scores.shape[-1]}
    columns[VITERBI] = paths.viterbi(scores)
    columns[LIKELIEST] = paths.viterbi(paths.log_softmax(scores))
    return columns


def hindsight_lengths(trace: Trace, searches: bool = True) -> dict[str, list[int]]:
    """Each step's tokens under each variant that every drafting step has."""
    text, rows = trace.text_ids, []
    for step in trace.steps:
        if step.path:
            ahead = text[step.position + 1 : step.position + 1 + len(step.path)]
            found = alternatives(trace, step, ahead, searches)
            # A run's last step is cut at the stop, so the baseline equals what the run reports.
            most = len(text) - step.position - (trace.kind == "run")
            rows.append({k: min(matching_prefix(v, ahead) + 1, most) for k, v in found.items()})
    names = [name for name in (rows[0] if rows else ()) if all(name in row for row in rows)]
    return {name: [row[name] for row in rows] for name in names}


def variants(traces: Sequence[Trace]) -> pd.DataFrame:
    """`change` is from the greedy walk; its interval resamples prompts, or one prompt's steps."""
    each = [lengths for trace in traces if (lengths := hindsight_lengths(trace))]
    rows = []
    for name in [name for name in (each[0] if each else ()) if all(name in one for one in each)]:
        steps = sum(len(one[name]) for one in each)
        change = interval = None
        if name != BASELINE and all(BASELINE in one for one in each):
            gaps = [[a - b for a, b in zip(x[name], x[BASELINE], strict=True)] for x in each]
            units = gaps if len(gaps) > 1 else [[gap] for gap in gaps[0]]
            change = sum(map(sum, units)) / steps
            interval = ratio_interval([sum(u) for u in units], [len(u) for u in units])
        length = sum(sum(one[name]) for one in each) / steps
        rows.append((name, length, change, *(interval or (None, None))))
    frame = pd.DataFrame(rows, columns=["variant", "acceptance length", "change", "low", "high"])
    return frame.astype(dict.fromkeys(frame.columns[1:], "float64"))


def blocks(traces: Sequence[Trace]) -> pd.DataFrame:
    """Acceptance length with fewer drafts a step and, after a calibration, the speed it means."""
    lengths = [step_length(trace, step) for trace in traces for step in trace.steps]
    widest = max((len(step.path) for trace in traces for step in trace.steps), default=0)
    drafts = list(range(1, widest + 1))
    estimates = [sum(min(length, s + 1) for length in lengths) / len(lengths) for s in drafts]
    frame = pd.DataFrame({"drafts": drafts, "acceptance length": estimates})
    if (costs := step_costs(traces, widest)) is not None:
        frame["break-even"] = costs
        frame["speed-up"] = frame["acceptance length"] / frame["break-even"]
    return frame


def step_costs(traces: Sequence[Trace], widest: int) -> list[float] | None:
    """A step's time with 1 to `widest` drafts, in plain decoding's steps.

    The trace gives the drafter's time as a share of a full verify, and the calibration gives each
    verify against a one-token pass. So the two need not come from an equally busy moment.
    """
    calibration = traces[0].run.verify_seconds if traces else None
    timed = [one for t in traces for one in steady_timings(t, widest) if one.get("verify")]
    if not calibration or len(calibration) <= widest or not timed or not calibration[0]:
        return None
    share = median(sum(timings.values()) / timings["verify"] - 1 for timings in timed)
    rest = share * calibration[widest]
    return [(rest + seconds) / calibration[0] for seconds in calibration[1 : widest + 1]]


def whatif(traces: Sequence[Trace]) -> dict[str, pd.DataFrame]:
    return {"variants": variants(traces), "blocks": blocks(traces)}

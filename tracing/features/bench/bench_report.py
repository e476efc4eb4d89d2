"""The benchmark's report: what was measured, and the published figures beside it."""

from collections.abc import Iterator
from typing import Any

from tracing.bundled import published
from tracing.features.bench.arms import arm_figures, left_out
from tracing.format.results import Results
from tracing.report.blocks import Block, axis, bars, chart, table, with_interval
from tracing.report.palette import COLOURS
from tracing.stats.speed_caveat import speed_caveat

_PHASES = {
    "backbone": "accepted",
    "head": "sky",
    "select": "other",
    "verify": "wanted",
    "accept": "bonus",
    "commit": "grey",
}
Rows = list[dict[Any, Any]]


def bench_report(results: Results) -> list[Block]:
    blocks: list[Block] = []
    if rows := arm_figures(results).to_dict("records"):
        blocks += [
            _measured(results, rows),
            _acceptance(rows),
            _speed(results, rows),
            *_phases(results),
        ]
    if results.micro:
        blocks.append(_micro(results))
    speeds = [
        (f"DFlash2 over plain decoding, concurrency {c}", f"{x:.2f}×")
        for c, x in published.SPEED_UP.items()
    ]
    figures = [
        *((name, f"{value:.2f}") for name, value in published.ACCEPTANCE),
        *speeds,
        *published.COSTS,
    ]
    return [
        *blocks,
        table(
            "Published figures", published.CONDITIONS, ("Measure", "Published"), figures, wide=True
        ),
    ]


def _name(row: dict[Any, Any], rows: Rows) -> str:
    name = "plain" if row["drafter"] == "none" else row["drafter"]
    return f"{name} ×{row['concurrency']}" if len({r["concurrency"] for r in rows}) > 1 else name


def _measured(results: Results, rows: Rows) -> Block:
    run = results.arms[0].run
    note = (
        f"{run.target.name} on {results.prompts - len(results.too_long)} prompts of "
        f"{results.dataset}; {run.engine}, "
        f"{run.device}, {run.dtype}; temperature {run.sampling.temperature:g}, at most "
        f"{run.sampling.max_new_tokens} new tokens. Speed is output tokens over wall time, "
        "untraced. Intervals are 95%."
    )
    note = " ".join([note, *left_out(results), speed_caveat([run.engine])]).strip()
    if any(arm.prompts_done < results.prompts for arm in results.arms):
        note += " Unfinished: run the command again to go on."
    cells = [
        (
            _name(row, rows),
            with_interval(row["acceptance_length"], row["acceptance_length_interval"]),
            with_interval(
                row["acceptance_length_per_request"], row["acceptance_length_per_request_interval"]
            ),
            row["tokens_per_second"],
            row["speed_up"],
            None if row["accuracy"] is None else f"{row['accuracy']:.1%}",
            row["looping"],
        )
        for row in rows
    ]
    columns = ("Drafter", "Pooled", "Per request", "Tokens/s", "Speed-up", "Accuracy", "Loops")
    return table("Measured here", note, columns, cells, wide=True)


def _acceptance(rows: Rows) -> Block:
    drafted = [row for row in rows if row["drafter"] != "none" and row["acceptance_length"]]
    means = [row["acceptance_length_per_request"] for row in drafted]
    spans = [
        row["acceptance_length_per_request_interval"] or (m, m)
        for row, m in zip(drafted, means, strict=True)
    ]
    errors = {
        "array": [high - mean for (_, high), mean in zip(spans, means, strict=True)],
        "arrayminus": [mean - low for (low, _), mean in zip(spans, means, strict=True)],
        "color": COLOURS["grey"],
    }
    theirs = published.ACCEPTANCE[:2]
    data = [
        bars([_name(row, rows) for row in drafted], means, name="measured", error_y=errors),
        bars(
            [f"27B {n.split()[0]}" for n, _ in theirs],
            [v for _, v in theirs],
            COLOURS["grey"],
            name="published",
        ),
    ]
    x = axis("", type="category")
    return chart(
        "Acceptance length", "Mean per request.", data, x, axis("tokens a step"), barmode="overlay"
    )


def _speed(results: Results, rows: Rows) -> Block:
    theirs = published.SPEED_UP
    data = [
        bars(
            [_name(row, rows) for row in rows], [row["speed_up"] for row in rows], name="measured"
        ),
        bars(
            [f"27B ×{c}" for c in theirs], list(theirs.values()), COLOURS["grey"], name="published"
        ),
    ]
    note = "Over plain decoding at the same concurrency (×)."
    if (engine := results.arms[0].run.engine) != "vllm":
        note += f" Measured on the {engine} engine, but published for vLLM: the two do not compare."
    return chart(
        "Speed-up", note, data, axis("", type="category"), axis("times as fast"), barmode="overlay"
    )


def _phases(results: Results) -> Iterator[Block]:
    if not (arms := [arm for arm in results.arms if sum(arm.phases.values())]):
        return
    names = ["plain" if arm.drafter == "none" else arm.drafter for arm in arms]
    data = [
        bars(names, [1000 * arm.phases.get(phase, 0) for arm in arms], COLOURS[colour], name=phase)
        for phase, colour in _PHASES.items()
    ]
    note = "From a separate traced run on the transformers engine. A server's shares differ."
    yield chart(
        "The cost of a step", note, data, axis("", type="category"), axis("ms"), barmode="stack"
    )
    rows = []
    for name, arm in zip(names, arms, strict=True):
        total, convolution = sum(arm.phases.values()), arm.convolution_seconds
        shares = [
            None if x is None else f"{x / total:.1%}"
            for x in (convolution, arm.phases.get("select"))
        ]
        rows.append(
            (name, 1000 * total, *(1000 * arm.phases.get(p, 0) or None for p in _PHASES), *shares)
        )
    note = "In ms. Select is the top-k, the scores and the walk; backbone has the convolutions."
    columns = ("Drafter", "Step", *_PHASES, "Convolution", "Selection")
    yield table("By phase", note, columns, rows, wide=True)


def _micro(results: Results) -> Block:
    batches = sorted({timing.batch for timing in results.micro})
    rows: dict[tuple[str, str], dict[int, str]] = {}
    for t in results.micro:
        cell = f"skipped: {t.skipped}" if t.seconds is None else f"{1000 * t.seconds:.3g} ms"
        rows.setdefault((t.part, t.variant), {})[t.batch] = cell
    note = (
        f"Hidden 5120, vocabulary 248,320, block 8, K 16; random data, on {results.micro_device}."
    )
    cells = [(*key, *(row.get(batch) for batch in batches)) for key, row in rows.items()]
    columns = ("Part", "Variant", *(f"Batch {batch}" for batch in batches))
    return table("At the published shape", note, columns, cells, wide=True)

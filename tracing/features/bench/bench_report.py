"""The benchmark's report: what was measured, and the published figures beside it."""

from typing import Any

from dflash2.english import counted
from tracing.bundled import published
from tracing.features.bench.arms import arm_figures, left_out
from tracing.format.results import Arm, Results
from tracing.report.blocks import Block, axis, bars, chart, table, with_interval
from tracing.report.names import precision_of
from tracing.report.palette import COLOURS
from tracing.stats.speed_caveat import speed_caveat

_PHASES = {  # each with the name of its colour
    "backbone": "accepted",
    "head": "sky",
    "select": "other",
    "verify": "wanted",
    "accept": "bonus",
    "commit": "grey",
}
Row = dict[Any, Any]  # an arm's figures
Rows = list[Row]


def bench_report(results: Results) -> list[Block]:
    """The tables and charts of what was measured, and last the published figures."""
    blocks: list[Block] = []
    if rows := arm_figures(results).to_dict("records"):
        blocks += [_measured(results, rows), _acceptance(rows), _speed(results, rows)]
    if timed_arms := [arm for arm in results.arms if sum(arm.phases.values())]:
        blocks += [_phase_chart(timed_arms), _phase_table(timed_arms)]
    if results.micro:
        blocks.append(_micro(results))
    blocks.append(_published())
    return blocks


def _published() -> Block:
    figures = [(name, f"{length:.2f}") for name, length in published.ACCEPTANCE]
    for concurrency, speed_up in published.SPEED_UP.items():
        figures.append(
            (f"DFlash2 over plain decoding, concurrency {concurrency}", f"{speed_up:.2f}×")
        )
    figures += published.COSTS
    return table(
        "Published figures", published.CONDITIONS, ("Measure", "Published"), figures, wide=True
    )


def _drafter_name(drafter: str) -> str:
    return "plain" if drafter == "none" else drafter


def _name(row: Row, rows: Rows) -> str:
    """An arm's name, with its concurrency if the arms differ in that."""
    name = _drafter_name(row["drafter"])
    concurrencies = {arm["concurrency"] for arm in rows}
    return f"{name} ×{row['concurrency']}" if len(concurrencies) > 1 else name


def _measured(results: Results, rows: Rows) -> Block:
    run = results.arms[0].run
    prompts = counted(results.prompts - len(results.too_long), "prompt")
    note = (
        f"{run.target.name} on {prompts} of {results.dataset}; {run.engine}, {run.device}, "
        f"{precision_of(run)}; temperature {run.sampling.temperature:g}, at most "
        f"{counted(run.sampling.max_new_tokens, 'new token')}. Pooled is tokens a step over all "
        "steps, and per request is the mean of the prompts' own figures; brackets hold 95% "
        "intervals. Speed is measured with tracing off. Loops are answers that repeat themselves."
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
    above = []
    below = []
    for row, mean in zip(drafted, means, strict=True):
        low, high = row["acceptance_length_per_request_interval"] or (mean, mean)
        above.append(high - mean)
        below.append(mean - low)
    errors = {"array": above, "arrayminus": below, "color": COLOURS["grey"]}
    published_lengths = published.ACCEPTANCE[:2]
    data = [
        bars([_name(row, rows) for row in drafted], means, name="measured", error_y=errors),
        bars(
            [f"27B {name.split()[0]}" for name, _ in published_lengths],
            [length for _, length in published_lengths],
            COLOURS["grey"],
            name="published",
        ),
    ]
    x_axis = axis("", type="category")
    return chart(
        "Acceptance length",
        "Tokens a step, as the mean of the prompts' own figures. Grey bars are published figures.",
        data,
        x_axis,
        axis("tokens a step"),
        name="bench-acceptance",
        barmode="overlay",
    )


def _speed(results: Results, rows: Rows) -> Block:
    data = [
        bars(
            [_name(row, rows) for row in rows], [row["speed_up"] for row in rows], name="measured"
        ),
        bars(
            [f"27B ×{concurrency}" for concurrency in published.SPEED_UP],
            list(published.SPEED_UP.values()),
            COLOURS["grey"],
            name="published",
        ),
    ]
    note = "How many times as fast as plain decoding. ×N means N requests at once."
    if (engine := results.arms[0].run.engine) != "vllm":
        note += f" Measured on the {engine} engine, but published for vLLM: the two do not compare."
    x_axis = axis("", type="category")
    y_axis = axis("times as fast")
    return chart("Speed-up", note, data, x_axis, y_axis, name="bench-speed-up", barmode="overlay")


def _phase_chart(arms: list[Arm]) -> Block:
    names = [_drafter_name(arm.drafter) for arm in arms]
    data = [
        bars(names, [_phase_ms(arm, phase) for arm in arms], COLOURS[colour], name=phase)
        for phase, colour in _PHASES.items()
    ]
    note = "From a separate traced run on the transformers engine. A server's shares differ."
    title = "The cost of a step"
    x_axis = axis("", type="category")
    return chart(title, note, data, x_axis, axis("ms"), name="bench-step-cost", barmode="stack")


def _phase_table(arms: list[Arm]) -> Block:
    rows = []
    for arm in arms:
        total = sum(arm.phases.values())
        by_phase = [_phase_ms(arm, phase) or None for phase in _PHASES]
        convolution = _share(arm.convolution_seconds, total)
        selection = _share(arm.phases.get("select"), total)
        rows.append((_drafter_name(arm.drafter), 1000 * total, *by_phase, convolution, selection))
    note = (
        "Milliseconds a step. Backbone includes the convolutions, and select is finding the "
        "candidates, scoring them and the walk. The last two columns are shares of a step."
    )
    if any(arm.run.is_own_method for arm in arms):
        note += " For your own method, select also holds the time of your code."
    columns = ("Drafter", "Step", *_PHASES, "Convolution", "Selection")
    return table("By phase", note, columns, rows, wide=True)


def _phase_ms(arm: Arm, phase: str) -> float:
    return 1000 * arm.phases.get(phase, 0)


def _share(seconds: float | None, total: float) -> str | None:
    return None if seconds is None else f"{seconds / total:.1%}"


def _micro(results: Results) -> Block:
    batches = sorted({timing.batch for timing in results.micro})
    rows: dict[tuple[str, str], dict[int, str]] = {}
    for timing in results.micro:
        if timing.seconds is None:
            cell = f"skipped: {timing.skipped}"
        else:
            cell = f"{1000 * timing.seconds:.3g} ms"
        rows.setdefault((timing.part, timing.variant), {})[timing.batch] = cell
    note = (
        "The drafter's parts at the published size: hidden size 5,120, vocabulary 248,320, block "
        f"size 8 and 16 candidates. Timed on random data, on {results.micro_device}."
    )
    cells = [(*key, *(row.get(batch) for batch in batches)) for key, row in rows.items()]
    columns = ("Part", "Variant", *(f"Batch {batch}" for batch in batches))
    return table("At the published shape", note, columns, cells, wide=True)

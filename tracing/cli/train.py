"""The `train` command: training or fine-tuning a drafter."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from tracing.cli.shared import Given, with_options

if TYPE_CHECKING:
    from tracing.features.train.effect import TrainingEffect

_UNUSED = ("drafter", "drafter_revision", "drafter_dtype", "selector", "draft_sampling", "ablate")


@with_options("Models", "Drafting", "Prompt", without=_UNUSED)
def train(
    given: Given,
    context: Context,
    out: Annotated[Path, Option(help="The folder for the drafter.")],
    prompts: Annotated[list[Path] | None, Option(help="A prompt file; may be repeated.")] = None,
    logged: Annotated[
        list[Path] | None,
        Option(
            help="A log or a file of chats, whose answers are used as they are; may be repeated."
        ),
    ] = None,
    general: Annotated[
        Path | None,
        Option(help="Prompts to measure on as well. With --init, default: 36 built in."),
    ] = None,
    method: Annotated[
        Literal["dflash2", "dflash", "dspark"], Option(help="With --init, the default is its own.")
    ] = "dflash2",
    minutes: Annotated[
        float | None, Option(help="Training time, answers aside. Default: 30.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="A budget in steps instead.")] = None,
    init: Annotated[
        str | None, Option(help="A drafter to fine-tune, with its architecture.")
    ] = None,
    self_prompts: Annotated[int, Option(min=0, help="Prompts that the target writes itself.")] = 0,
    answers: Annotated[Path | None, Option(help="Where to keep the target's answers.")] = None,
    max_new_tokens: Annotated[int, Option(min=2, help="Tokens an answer.")] = 128,
    batch_size: Annotated[
        int,
        Option(
            min=1,
            help="Prompts answered at once. Default: as many as fit, up to 128.",
            show_default=False,
        ),
    ] = 128,
    anchors: Annotated[int, Option(min=1, help="Anchors taken from an answer in a step.")] = 32,
    learning_rate: Annotated[float, Option(min=0)] = 3e-3,
    anneal: Annotated[
        float, Option(min=0, max=1, help="Share of the budget that slows down.")
    ] = 0.6,
    seed: Annotated[int, Option(min=0, max=2**31)] = 0,
    compiled: Annotated[
        bool, Option("--compile", help="Faster steps, after a slow first.")
    ] = False,
) -> None:
    """Train a drafter on the target's own answers. Run it again to resume."""
    import tracing.features.train
    from tracing.cli.console import listening, say, warn
    from tracing.features.train import TrainingPlan

    plan = TrainingPlan(
        prompts=prompts or [],
        logged=logged or [],
        general=general,
        method=method if _was_given(context, "method") else None,
        minutes=minutes,
        steps=steps,
        init=init,
        self_prompts=self_prompts,
        answers=answers,
        max_new_tokens=max_new_tokens,
        batch_size=batch_size if _was_given(context, "batch_size") else None,
        anchors=anchors,
        learning_rate=learning_rate,
        anneal=anneal,
        seed=seed,
        compiled=compiled,
    )
    with listening() as listener:
        trained = tracing.features.train.train(plan, given, out, listener, _print_plan)
    summary = trained.summary
    say(f"Saved {out} after {summary['steps']} steps on {summary['answers']} answers.")
    if curve := summary["held_out_acceptance_by_step"]:
        points = ", ".join(f"{length} at {step}" for step, length in curve)
        say(f"Held-out acceptance length by step: {points}")
    _print_effects(trained.effects)
    for message in trained.warnings:
        warn(message)
    say(trained.next_step)


def _was_given(context: Context, parameter: str) -> bool:
    source = context.get_parameter_source(parameter)
    return source is None or source.name != "DEFAULT"


def _print_plan(lines: list[str]) -> None:
    from tracing.cli.console import say

    say("The plan, with the most memory that each stage is expected to take:")
    for line in lines:
        say("  " + line)


def _print_effects(effects: dict[str, "TrainingEffect"]) -> None:
    from tracing.cli.console import print_tables
    from tracing.features.train import MEASURED_ON
    from tracing.report.blocks import table, with_interval

    rows = []
    for key, effect in effects.items():
        change = None if effect.before is None else effect.after - effect.before
        shown = with_interval(change, effect.change_interval, "+")
        if change is not None and effect.answers == 1:
            shown += ", from one answer"
        rows.append(
            (MEASURED_ON[key].capitalize(), effect.answers, effect.before, effect.after, shown)
        )
    columns = ("Measured on", "Answers", "Before", "After", "Change (95% interval)")
    print_tables([table("Tokens a step", "Greedy, on prompts never trained on.", columns, rows)])

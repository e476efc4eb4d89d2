"""The `train` command: training or fine-tuning a drafter."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from dflash2.english import counted
from tracing.cli.shared import Given, with_options

if TYPE_CHECKING:
    from tracing.features.train.effect import TrainingEffect

_UNUSED = ("drafter", "drafter_revision", "drafter_dtype", "selector", "draft_sampling", "ablate")


@with_options("Models", "Drafting", "Prompt", without=_UNUSED)
def train(
    given: Given,
    context: Context,
    out: Annotated[Path, Option(metavar="FOLDER", help="The folder to save the drafter in.")],
    prompts: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A file of prompts for the target to answer. May be repeated."),
    ] = None,
    logged: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A log or a file of chats, whose answers are used as they are. May be repeated.",
        ),
    ] = None,
    general: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Prompts that are not trained on, to see whether the drafter gets worse at other "
            "text. Default: with --init, 36 that are built in.",
        ),
    ] = None,
    method: Annotated[
        Literal["dflash2", "dflash", "dspark"],
        Option(
            metavar="NAME",
            show_default=False,
            help="The kind of drafter: dflash2, dflash or dspark. Default: that of --init, or "
            "else dflash2.",
        ),
    ] = "dflash2",
    minutes: Annotated[
        float | None,
        Option(
            metavar="NUMBER", help="How long to train, after the target has answered. Default: 30."
        ),
    ] = None,
    steps: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Train for this many steps, instead of --minutes."),
    ] = None,
    init: Annotated[
        str | None,
        Option(
            metavar="DRAFTER",
            help="A drafter to fine-tune, instead of starting from random weights.",
        ),
    ] = None,
    self_prompts: Annotated[
        int, Option(metavar="N", min=0, help="How many more prompts the target is to write itself.")
    ] = 0,
    answers: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="A folder to keep the target's answers in, so that trainings can share them.",
        ),
    ] = None,
    max_new_tokens: Annotated[
        int, Option(metavar="N", min=2, help="The most tokens that the target writes for a prompt.")
    ] = 128,
    batch_size: Annotated[
        int,
        Option(
            metavar="N",
            min=1,
            help="How many prompts the target answers at once. Default: as many as fit, up to 128.",
            show_default=False,
        ),
    ] = 128,
    anchors: Annotated[
        int,
        Option(
            metavar="N", min=1, help="How many places in each answer a training step drafts from."
        ),
    ] = 32,
    learning_rate: Annotated[
        float, Option(metavar="NUMBER", min=0, help="The learning rate at its highest.")
    ] = 3e-3,
    anneal: Annotated[
        float,
        Option(
            metavar="NUMBER",
            min=0,
            max=1,
            help="The last share of the training, in which the learning rate falls.",
        ),
    ] = 0.6,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**31, help="The random seed.")] = 0,
    compiled: Annotated[
        bool,
        Option(
            "--compile", help="Use torch.compile: the first step is slow, and the rest are faster."
        ),
    ] = False,
) -> None:
    """Train or fine-tune a drafter on the target's own answers.

    To resume, run the same command again.
    """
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
    steps_taken = counted(summary["steps"], "step")
    say(f"Saved {out} after {steps_taken} on {counted(summary['answers'], 'answer')}.")
    if curve := summary["held_out_acceptance_by_step"]:
        points = ", ".join(f"{length:.2f} at step {step:,}" for step, length in curve)
        say(f"Tokens a step on held-out answers, as training went on: {points}")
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
    print_tables(
        [
            table(
                "Tokens a step",
                "With greedy decoding, on prompts that were not trained on.",
                columns,
                rows,
            )
        ]
    )

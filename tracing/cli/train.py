from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from dflash2.errors import UserError
from tracing.cli.shared import Given, with_options
from tracing.request.options import resolve

if TYPE_CHECKING:
    from tracing.analysis.training import TrainingEffect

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
    batch_size: Annotated[int, Option(min=1, help="Prompts answered at once.")] = 128,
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
    from tracing.bundled.assets import asset
    from tracing.cli.console import progress_bar, say, tell
    from tracing.request.prompt_files import open_prompts, read_prompts
    from tracing.runner.asking import notices_of
    from tracing.runner.preflight import gathered

    if not (prompts or logged or self_prompts):
        raise UserError("There is nothing to train on. Give --prompts, --logged or --self-prompts.")
    if minutes is not None and not minutes > 0:
        raise UserError(f"--minutes must be above 0, not {minutes:g}.")
    sets = [read_prompts(path, tell) for path in prompts or ()]
    for requests in sets:
        own = ["Its own sampling options are not used: training sets those."]
        for notice in gathered(notices_of(x) + own * bool(x.options) for x in requests):
            tell(notice)
    if "block_size" in given:
        given["overrides"] = given.get("overrides", {}) | {"block_size": given["block_size"]}

    from dflash2.training.recipe import Recipe
    from tracing.runner.training import Data, Training

    source = context.get_parameter_source("method")
    chosen = None if source and source.name == "DEFAULT" else method
    recipe = Recipe(
        method=method,
        minutes=minutes or (None if steps else 30.0),
        steps=steps,
        anneal=anneal,
        learning_rate=learning_rate,
        anchors_per_answer=anchors,
        seed=seed,
        compile=compiled,
    )
    data = Data(
        sets=sets,
        logged=[x for path in logged or () for x in open_prompts(path).to_replay(tell)],
        general=read_prompts(general or asset("general-prompts.txt"), tell)
        if general or init
        else [],
        self_prompts=self_prompts,
        max_new_tokens=max_new_tokens,
        batch_size=batch_size,
        folder=answers or out / "work" / "answers",
    )
    with progress_bar() as progress:

        def report(stage: str, share: float, remark: str) -> None:
            progress(f"{stage}: {remark}" if remark else stage, share)

        training = Training(resolve(given), data, recipe, chosen, init, out, report, tell)
        summary, effects = training.run()
    say(f"Saved {out} after {summary['steps']} steps on {summary['answers']} answers.")
    if curve := summary["held_out_acceptance_by_step"]:
        say(f"Held-out acceptance length by step: {', '.join(f'{x} at {n}' for n, x in curve)}")
    _print_effects(effects)


def _print_effects(effects: dict[str, "TrainingEffect"]) -> None:
    from tracing.cli.console import print_tables, warn
    from tracing.figures.blocks import table, with_interval

    names = {"held_out": "your held-out answers", "general": "the general prompts"}
    rows = [
        (
            *(names[key].capitalize(), one.answers, one.before, one.after),
            with_interval(one.before and one.after - one.before, one.change_interval, "+"),
        )
        for key, one in effects.items()
    ]
    columns = ("Measured on", "Answers", "Before", "After", "Change (95% interval)")
    print_tables([table("Tokens a step", "Greedy, on prompts never trained on.", columns, rows)])
    if "held_out" not in effects:
        warn("Nothing could be held out: there are under ten different prompts, and some repeat.")
    for key, one in ((key, one) for key, one in effects.items() if one.fell):
        warn(
            f"On {names[key]} it fell from {one.before:.2f} to {one.after:.2f}"
            f"{'' if one.clear else ', though that may be chance'}. Try a lower --learning-rate, "
            "fewer steps, or more varied prompts."
        )

"""Training from start to end: from prompt files and logs to a drafter and what it gained."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from dflash2.advice import Advice, with_values
from dflash2.errors import UserError
from tracing.bundled.assets import asset
from tracing.engines.asking import notices_of
from tracing.engines.listener import Listener
from tracing.engines.preflight import notice_lines
from tracing.engines.provenance import without_secrets
from tracing.features.train.effect import TrainingEffect
from tracing.kinds.reading import read_answers, read_prompts
from tracing.request.models import Models
from tracing.request.options import Options, resolve
from tracing.request.prompt_files import Tell
from tracing.request.request import Request
from tracing.request.trained_for import options_for_own_target

MEASURED_ON = {"held_out": "your held-out answers", "general": "the general prompts"}
_USUAL_MINUTES = 30.0


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    """The `train` command's own options, which its help explains."""

    prompts: Sequence[Path]
    logged: Sequence[Path]
    general: Path | None
    method: Literal["dflash2", "dflash", "dspark"] | None  # None keeps `init`'s, or means DFlash2
    minutes: float | None
    steps: int | None
    init: str | None
    self_prompts: int
    answers: Path | None
    max_new_tokens: int
    batch_size: int | None  # None leaves it to the free memory
    anchors: int
    learning_rate: float
    anneal: float
    seed: int
    compiled: bool


@dataclass(frozen=True)
class Trained:
    """What a finished training reports."""

    summary: dict[str, Any]  # as in training.json
    effects: dict[str, TrainingEffect]  # by the keys of `MEASURED_ON`
    warnings: list[str]
    next_step: Advice


def train(
    plan: TrainingPlan,
    given: Mapping[str, Any],
    out: Path,
    listener: Listener,
    show_plan: Callable[[list[str]], object],
) -> Trained:
    """Train a drafter into `out`, or go on with the training that was begun there.

    `show_plan` is given the lines of the plan of memory, before the work begins.
    """
    if not (plan.prompts or plan.logged or plan.self_prompts):
        raise UserError("There is nothing to train on. Give --prompts, --logged or --self-prompts.")
    if plan.minutes is not None and not plan.minutes > 0:
        raise UserError(f"--minutes must be above 0, not {plan.minutes:g}.")
    sets = [_prompt_set(path, listener.tell) for path in plan.prompts]
    logged = []
    for path in plan.logged:
        logged += read_answers(path, listener.tell)
    general = []
    if plan.general or plan.init:
        general = read_prompts(plan.general or asset("general-prompts.txt"), listener.tell)

    # These load torch, so mistakes in the files are reported before them.
    from dflash2.training.recipe import Recipe
    from tracing.features.train.texts import Data
    from tracing.features.train.training_run import Training

    minutes = plan.minutes
    if minutes is None and plan.steps is None:
        minutes = _USUAL_MINUTES
    recipe = Recipe(
        method=plan.method or "dflash2",
        minutes=minutes,
        steps=plan.steps,
        anneal=plan.anneal,
        learning_rate=plan.learning_rate,
        anchors_per_answer=plan.anchors,
        seed=plan.seed,
        compile=plan.compiled,
    )
    data = Data(
        sets=sets,
        logged=logged,
        general=general,
        self_prompts=plan.self_prompts,
        max_new_tokens=plan.max_new_tokens,
        batch_size=plan.batch_size,
        folder=plan.answers or out / "work" / "answers",
    )

    def report(stage: str, share: float, remark: str) -> None:
        listener.progress(f"{stage}: {remark}" if remark else stage, share)

    options = _options(given, plan.init)
    training = Training(
        options=options,
        data=data,
        recipe=recipe,
        method=plan.method,
        init=plan.init,
        out=out,
        report=report,
        tell=listener.tell,
        show_plan=show_plan,
    )
    summary, effects = training.run()
    return Trained(summary, effects, _warnings(effects), _next_step(options.models, out))


def _prompt_set(path: Path, tell: Tell) -> list[Request]:
    """Read a prompt file, and tell what training will not use of it."""
    requests = read_prompts(path, tell)
    notices_by_request = []
    for request in requests:
        notices = notices_of(request)
        if request.options:
            notices.append("Its own sampling options are not used: training sets those.")
        notices_by_request.append(notices)
    for notice in notice_lines(notices_by_request):
        tell(notice)
    return requests


def _options(given: Mapping[str, Any], init: str | None) -> Options:
    """Resolve the options. In training, the block size is a setting of the new drafter."""
    if init is not None:
        given = {**options_for_own_target(init, given), **given}
    if "block_size" not in given:
        return resolve(given)
    overrides = given.get("overrides", {}) | {"block_size": given["block_size"]}
    return resolve({**given, "overrides": overrides})


def _next_step(models: Models, out: Path) -> Advice:
    """The options that run the new drafter with its target, loaded as it was in training."""
    options: dict[str, Any] = {"drafter": str(out)}
    if models.trust_remote_code or models.allow_pickle:  # then a drafter brings no target
        options["target"] = models.target
    for name in ("quantize", "trust_remote_code", "allow_pickle", "hub_kernels"):
        if getattr(models, name) != getattr(Models(), name):
            options[name] = getattr(models, name)
    if engine_args := without_secrets(models.engine_args):
        options["engine_args"] = engine_args
    return "Run it with " + with_values(options) + "."


def _warnings(effects: Mapping[str, TrainingEffect]) -> list[str]:
    warnings = []
    if "held_out" not in effects:
        warnings.append(
            "Nothing could be held out to measure the drafter on: there are under ten different "
            "prompts, and some repeat."
        )
    for key, effect in effects.items():
        if effect.answers == 1:
            warnings.append(_only_one_answer(key, effect))
        if effect.fell:
            doubt = "" if effect.clear else ", though that may be chance"
            warnings.append(
                f"On {MEASURED_ON[key]}, tokens a step fell from {effect.before:.2f} to "
                f"{effect.after:.2f}{doubt}. Try a lower --learning-rate, fewer steps, or more "
                "varied prompts."
            )
    return warnings


def _only_one_answer(key: str, effect: TrainingEffect) -> str:
    """The warning for a figure that rests on a single answer."""
    figure = f"figure of {effect.after:.2f}"
    if effect.before is not None:
        figure = f"change from {effect.before:.2f} to {effect.after:.2f}"
    advice = "A tenth of the prompts are held out, so give more."
    if key == "general":
        advice = "Give more with --general."
    return f"On {MEASURED_ON[key]}, the {figure} is from one answer, and may be chance. {advice}"

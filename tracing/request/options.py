"""The options that choose and run models: the same in Python, in commands and in the page."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from dflash2.errors import UserError
from dflash2.proposers import WEIGHTLESS
from dflash2.settings import Settings
from tracing.bundled.published import DEMO_TARGET, PAIRS, SETTINGS
from tracing.format.trace import Trace
from tracing.request.models import Models

_ASKING = ("system", "reasoning", "raw")


@dataclass(frozen=True, kw_only=True)
class Options:
    models: Models = field(default_factory=Models)
    settings: Settings = field(default_factory=Settings)
    system: str | None = None
    reasoning: str | None = None
    raw: bool = False

    @property
    def asking(self) -> dict[str, Any]:
        """The arguments of `Chat.render`."""
        return {name: getattr(self, name) for name in _ASKING}


def resolve(given: Mapping[str, Any]) -> Options:
    """Options from flat names. None means "not given"; a published drafter brings its target."""
    values = {key: value for key, value in given.items() if value is not None}
    if preset := values.pop("published_settings", False):
        values = SETTINGS | values
    groups = [[f.name for f in fields(Models)], [f.name for f in fields(Settings)], list(_ASKING)]
    if unknown := sorted(values.keys() - {name for group in groups for name in group}):
        names = ", ".join(name for group in groups for name in group)
        raise UserError(f"There is no option {unknown[0]!r}. Choose from: {names}.")
    models, settings, asking = ({k: values[k] for k in group if k in values} for group in groups)
    for key in ("target", "drafter"):
        if key in models:
            models[key] = str(models[key]).strip()
    named = {key: models[key] for key in ("target", "drafter") if key in models}
    for pair in PAIRS:
        if all(getattr(pair, key) == name for key, name in named.items()):
            models = {key: value for key, value in vars(pair).items() if key != "label"} | models
            break
    if models.get("server"):
        models["engine"] = "vllm"
    elif preset and models.get("target") == DEMO_TARGET and not given.get("reasoning"):
        del asking["reasoning"]  # the demo target does not think
    if models.get("engine", "transformers") not in ("transformers", "vllm"):
        raise UserError(f"There is no engine {models['engine']!r}. Use transformers or vllm.")
    return Options(models=Models(**models), settings=Settings(**settings), **asking)


def options_from(trace: Trace, changes: Mapping[str, Any]) -> Options:
    """The options that a trace ran with, on the PyTorch engine, with some changed.

    A trace may come from anyone, so it never turns on remote code or passes engine arguments.
    """
    run, given = trace.run, {k: v for k, v in changes.items() if v is not None}
    values: dict[str, Any] = {**run.sampling.model_dump(), "seed": run.seed, "dtype": run.dtype}
    values |= {"target": run.target.name, "draft_sampling": run.draft_sampling}
    values["max_new_tokens"] = max(run.sampling.max_new_tokens, len(trace.output.token_ids))
    if given.get("target", run.target.name) == run.target.name:
        values["revision"] = run.target.revision
    if run.drafter is None:
        values["drafter"] = "none"
    elif "drafter" not in given:
        ours = run.checkpoint_settings.keys() - {"is_neox_style"}  # only vLLM has that one
        changed = {key: run.drafter_settings.get(key) for key in ours}
        if run.drafter.name in WEIGHTLESS:
            changed = run.drafter_settings
        given["overrides"] = changed | dict(given.get("overrides", {}))
        values |= {
            "drafter": run.drafter.name,
            "drafter_revision": run.drafter.revision,
            "drafter_dtype": None if "dtype" in given else run.drafter.dtype,
            "selector": run.selector,
            "block_size": run.block_size,
        }
    return resolve(values | given)


def assignments(items: Iterable[str], option: str) -> dict[str, Any]:
    """KEY=VALUE pairs. A value is JSON if it can be, a list if it is `1,2,3`, or else text."""
    values = {}
    for item in items:
        key, equals, text = (part.strip() for part in item.partition("="))
        if not key or not equals:
            raise UserError(f"{option} takes KEY=VALUE, not {item!r}.")
        values[key.replace("-", "_")] = _value(text)
    return values


def _value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    for spelling in (text, f"[{text}]") if text else ():
        try:
            return json.loads(spelling)
        except (ValueError, RecursionError):
            continue
    return words.get(text.lower(), text)

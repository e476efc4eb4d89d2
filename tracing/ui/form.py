"""The settings form: what the page is to draw, and reading its values into options."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from dflash2.errors import UserError
from dflash2.options import Option, declared, must_be
from tracing.bundled.published import DEMO_TARGET, PAIRS, SETTINGS, Pair
from tracing.format.trace import Trace
from tracing.request.models import Models
from tracing.request.options import (
    OPTIONS,
    Options,
    as_recorded,
    assignments,
    escaped,
    resolve,
    unescaped,
)
from tracing.ui.site import VISITOR_BLOCK_SIZE, Site

Values = Mapping[str, str | bool]  # as they are typed
# The fields that are always in sight. The rest fold away.
_USUAL = ("drafter", "temperature", "max_new_tokens", "block_size", "selector")
# These change no figure of a replay, or are named by themselves.
_UNTOLD = ("target", "drafter", "device", "timeout", "max_new_tokens")
_LONGEST_TOLD = 60  # characters of a value


def offered(site: Site) -> dict[str, Option]:
    """The options that have a field in the form.

    No field of a visitor's names a model, a path, a server or a template's variable.
    """
    hidden = {*declared(Models), "template_args"} if site.shared else set()
    return {name: option for name, option in OPTIONS.items() if option.label and name not in hidden}


def form(site: Site) -> dict[str, Any]:
    """All that the page needs to draw the form: its fields, their defaults and the presets."""
    return {
        "fields": [_field(name, option) for name, option in offered(site).items()],
        "defaults": defaults(site),
        "pairs": [
            {"label": pair.label, "values": _values_of_pair(site, pair)} for pair in _pairs(site)
        ],
        "published": None if site.shared else typed(site, SETTINGS),
        "demoTarget": DEMO_TARGET,
    }


def _field(name: str, option: Option) -> dict[str, Any]:
    return {
        "name": option.name,
        "label": option.label,
        "help": option.help,
        "group": option.group,
        "unset": option.unset,
        "choices": option.choices,
        "suggestions": option.suggestions,
        "kind": option.kind.__name__,
        "usual": name in _USUAL,
    }


def typed(site: Site, values: Mapping[str, Any]) -> dict[str, str | bool]:
    """Options as the form holds them: a bool for a switch, and a text for any other."""
    names = {*offered(site), "drafter"}
    return {name: _as_typed(value) for name, value in values.items() if name in names}


def _drafter_shown(site: Site, drafter: str) -> str:
    """What the form holds for a drafter. A visitor's never holds a path."""
    if site.shared and drafter == site.options.models.drafter:
        return site.private_names.of_model("drafter", drafter)
    return drafter


def defaults(site: Site) -> dict[str, str | bool]:
    """The values that the form starts with."""
    drafter = _drafter_shown(site, site.options.models.drafter)
    return typed(site, site.options.flat() | {"drafter": drafter})


def _as_typed(value: Any) -> str | bool:
    if value is None:
        return ""
    if isinstance(value, bool):
        return value
    if isinstance(value, dict):
        return "\n".join(f"{key}={json.dumps(setting)}" for key, setting in value.items())
    if isinstance(value, tuple):
        return "\n".join(map(escaped, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)


def of_trace(site: Site, trace: Trace) -> dict[str, str | bool]:
    """The values that would make this trace again."""
    run = trace.run
    values = as_recorded(trace)
    if not run.is_own_method and values["block_size"] == run.drafter_settings.get("block_size"):
        values["block_size"] = None
    if values["drafter_dtype"] == run.dtype:
        values["drafter_dtype"] = None
    del values["device"], values["server"], values["timeout"]  # they belong to this computer
    return typed(site, values)


def given(site: Site, values: Values) -> dict[str, Any]:
    """The form's values as options by name, over those that the app was started with."""
    at_start = site.options.models
    fields = offered(site) | {"drafter": OPTIONS["drafter"]}
    if values.keys() != fields.keys():
        raise UserError("The page is older than the app. Reload it; your settings stay.")
    entered = {name: _read(fields[name], value) for name, value in values.items()}
    if site.shared:
        if entered["drafter"] == _drafter_shown(site, at_start.drafter):
            entered["drafter"] = at_start.drafter
        elif entered["drafter"] == at_start.drafter:  # or a guess at its path would be confirmed
            entered["drafter"] = None
        _check_visitor(site, entered, values)
        if entered["drafter"] != at_start.drafter:
            entered |= {"overrides": {}, "drafter_revision": None, "ablate": None}
    elif not entered["target"]:
        raise must_be("target", "a Hugging Face id or a folder", "")
    elif not entered["drafter"]:
        raise must_be("drafter", "a drafter's name, id or folder, or none for plain decoding", "")
    elif entered["drafter"] == at_start.drafter:
        # An own method runs only as this very value. What is typed is mere text, and never runs.
        entered["drafter"] = at_start.drafter
    if entered.get("engine", at_start.engine) != at_start.engine:
        entered["engine_args"] = {}
        entered["server"] = entered["server"] if entered["engine"] == "vllm" else None
    return asdict(at_start) | {"template_args": site.options.template_args} | entered


def options(site: Site, values: Values) -> Options:
    """The form's values as resolved options.

    What was changed, here or when the app was started, overrides a request's own option.
    """
    entered = given(site, values)
    for name, value in values.items():
        if OPTIONS[name].kind in (int, float):
            OPTIONS[name].check(entered[name], typed=str(value))
    resolved = resolve(entered)
    at_start = site.options.flat()
    changed = {name for name, value in resolved.flat().items() if value != at_start[name]}
    resolved = replace(resolved, chosen=site.options.chosen | changed)
    # Remote code was allowed for the target named at the start, not for any typed here.
    if resolved.models.target != site.options.models.target:
        models = replace(resolved.models, trust_remote_code=False, allow_pickle=False)
        return replace(resolved, models=models)
    return resolved


def changes_to_a_replay(options: Options) -> list[str]:
    """In words, the settings that are not the pair's usual ones, as in "selector off".

    Those that the app was started with count as well.
    """
    models = options.models
    usual = resolve({"target": models.target, "drafter": models.drafter}).flat()
    changes = []
    for name, value in options.flat().items():
        label = OPTIONS[name].label
        if not label or name in _UNTOLD or value == usual[name]:
            continue
        if isinstance(value, bool):
            told = "on" if value else "off"
        else:
            told = " ".join(str(_as_typed(value)).split()) or "not set"
        if len(told) > _LONGEST_TOLD:
            told = told[: _LONGEST_TOLD - 1] + "…"
        changes.append(f"{label[0].lower()}{label[1:]} {told}")
    return changes


def _read(option: Option, value: str | bool) -> Any:
    """An option's value, from what was typed in its field."""
    if option.kind is bool:
        return value is True
    if option.kind is tuple:
        return tuple(unescaped(line) for line in str(value).split("\n") if line)
    text = str(value).strip()
    if option.kind is dict:
        return assignments(filter(str.strip, text.split("\n")), option.name)
    if not text and (option.kind is str or option.default is None):
        return None
    return text if option.kind is str else option.number_in(text)


def _check_visitor(site: Site, entered: dict[str, Any], values: Values) -> None:
    """Refuse what goes beyond a visitor's limits. `entered` was read from `values`."""
    if entered["drafter"] not in (pair.drafter for pair in _pairs(site)):
        raise UserError("This app runs only the listed pairs of models. Choose one in Settings.")
    if not 0 < entered["max_new_tokens"] <= site.token_cap:
        raise must_be(
            "max_new_tokens",
            f"from 1 to {site.token_cap:,} in this app",
            str(values["max_new_tokens"]),
        )
    if (entered["block_size"] or 0) > VISITOR_BLOCK_SIZE:
        raise must_be(
            "block_size", f"at most {VISITOR_BLOCK_SIZE} in this app", str(values["block_size"])
        )


def _pairs(site: Site) -> list[Pair]:
    """The pairs of target and drafter that the form offers.

    A visitor gets those that share the loaded target, so that switching is cheap.
    """
    models = site.options.models
    label = f"As started: {models.drafter.rpartition('/')[2]}"
    started = Pair(label, models.target, models.drafter)
    listed = any((pair.target, pair.drafter) == (models.target, models.drafter) for pair in PAIRS)
    if not site.shared:
        if listed:
            return list(PAIRS)
        return [replace(started, drafter_revision=models.drafter_revision), *PAIRS]
    if listed and models.engine == "transformers" and models.target == DEMO_TARGET:
        return [pair for pair in PAIRS if pair.target == DEMO_TARGET]
    return [replace(started, label="As the owner set it")]


def _values_of_pair(site: Site, pair: Pair) -> dict[str, str | bool]:
    """The values that choosing a pair puts in the form. What was set for the last drafter goes."""
    at_start = site.options.models
    revision = at_start.revision if pair.target == at_start.target else None
    shown = replace(pair, drafter=_drafter_shown(site, pair.drafter))
    return typed(site, asdict(shown) | {"revision": revision, "overrides": {}, "ablate": None})

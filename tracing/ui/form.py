"""The settings form: what the page is to draw, and reading its values into options."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from dflash2.errors import UserError
from dflash2.options import Option, declared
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
_USUAL = (
    "drafter",
    "temperature",
    "max_new_tokens",
    "block_size",
    "selector",
)  # the rest fold away


def offered(site: Site) -> dict[str, Option]:
    """No field of a visitor's names a model, a path, a server or a template's variable."""
    hidden = {*declared(Models), "template_args"} if site.shared else set()
    return {name: one for name, one in OPTIONS.items() if one.label and name not in hidden}


def form(site: Site) -> dict[str, Any]:
    fields = [
        {key: getattr(one, key) for key in ("name", "label", "group", "unset", "choices")}
        | {"suggestions": one.suggestions, "kind": one.kind.__name__, "usual": name in _USUAL}
        for name, one in offered(site).items()
    ]
    return {
        "fields": fields,
        "defaults": typed(site, site.options.flat()),
        "pairs": [{"label": pair.label, "values": _chosen(site, pair)} for pair in _pairs(site)],
        "published": None if site.shared else typed(site, SETTINGS),
        "demoTarget": DEMO_TARGET,
    }


def typed(site: Site, values: Mapping[str, Any]) -> dict[str, str | bool]:
    """Options as the form holds them."""

    def text(value: Any) -> str | bool:
        if isinstance(value, dict):
            return "\n".join(f"{key}={json.dumps(item)}" for key, item in value.items())
        if isinstance(value, tuple):
            return "\n".join(map(escaped, value))
        if isinstance(value, float):
            return repr(value).removesuffix(".0")
        return value if isinstance(value, bool) else "" if value is None else str(value)

    names = {*offered(site), "drafter"}
    return {name: text(value) for name, value in values.items() if name in names}


def of_trace(site: Site, trace: Trace) -> dict[str, str | bool]:
    """The values that would make this trace again."""
    run = trace.run
    values = as_recorded(trace)
    if values["block_size"] == run.drafter_settings.get("block_size"):
        values["block_size"] = None
    if values["drafter_dtype"] == run.dtype:
        values["drafter_dtype"] = None
    del values["device"], values["server"], values["timeout"]  # they belong to this computer
    return typed(site, values)


def given(site: Site, values: Values) -> dict[str, Any]:
    """The form as options, over those that the app was started with."""
    start, fields = site.options.models, offered(site) | {"drafter": OPTIONS["drafter"]}
    if values.keys() != fields.keys():
        raise UserError("The page is older than the app. Reload it; your settings stay.")
    found = {name: _read(fields[name], value) for name, value in values.items()}
    if site.shared:
        _check_visitor(site, found)
        if found["drafter"] != start.drafter:
            found |= {"overrides": {}, "drafter_revision": None, "ablate": None}
    elif not found["target"] or not found["drafter"]:
        raise UserError("Settings needs a target and a drafter. For no drafter, type none.")
    if found.get("engine", start.engine) != start.engine:
        found |= {
            "engine_args": {},
            "server": found["server"] if found["engine"] == "vllm" else None,
        }
    return asdict(start) | {"template_args": site.options.template_args} | found


def options(site: Site, values: Values) -> Options:
    """What was changed, here or when the app was started, overrides a request's own option."""
    found, start = resolve(given(site, values)), site.options.flat()
    changed = {name for name, value in found.flat().items() if value != start[name]}
    found = replace(found, chosen=site.options.chosen | changed)
    # Remote code was allowed for the target named at the start, not for any typed here.
    if found.models.target != site.options.models.target:
        models = replace(found.models, trust_remote_code=False, allow_pickle=False)
        return replace(found, models=models)
    return found


def _read(option: Option, value: str | bool) -> Any:
    if option.kind is bool:
        return value is True
    if option.kind is tuple:
        return tuple(unescaped(line) for line in str(value).split("\n") if line)
    text = str(value).strip()
    if option.kind is dict:
        return assignments(filter(str.strip, text.split("\n")), f"“{option.label}” in Settings")
    if not text and (option.kind is str or option.default is None):
        return None
    try:
        return option.kind(text)
    except ValueError:
        wanted = "a whole number" if option.kind is int else "a number, such as 0.7"
        raise UserError(
            f"“{option.label}” in Settings takes {wanted}, not {text[:20]!r}."
        ) from None


def _check_visitor(site: Site, found: dict[str, Any]) -> None:
    if found["drafter"] not in (pair.drafter for pair in _pairs(site)):
        raise UserError("Choose one of the listed pairs in Settings.")
    if not 0 < found["max_new_tokens"] <= site.token_cap:
        raise UserError(f"Answers here are capped at {site.token_cap} new tokens.")
    if (found["block_size"] or 0) > VISITOR_BLOCK_SIZE:
        raise UserError(f"The block size here is capped at {VISITOR_BLOCK_SIZE}.")


def _pairs(site: Site) -> list[Pair]:
    """A visitor gets those that share the loaded target, so that switching is cheap."""
    models = site.options.models
    own = Pair(f"As started: {models.drafter.rpartition('/')[2]}", models.target, models.drafter)
    listed = any((x.target, x.drafter) == (own.target, own.drafter) for x in PAIRS)
    if not site.shared:
        return [replace(own, drafter_revision=models.drafter_revision)] * (not listed) + [*PAIRS]
    if listed and models.engine == "transformers" and models.target == DEMO_TARGET:
        return [pair for pair in PAIRS if pair.target == DEMO_TARGET]
    return [replace(own, label="As the owner set it")]


def _chosen(site: Site, pair: Pair) -> dict[str, str | bool]:
    """What belonged to the last drafter goes with it."""
    start = site.options.models
    revision = start.revision if pair.target == start.target else None
    return typed(site, asdict(pair) | {"revision": revision, "overrides": {}, "ablate": None})

"""The options that choose and run models: the same in Python, in commands and in the page."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from dflash2.english import quoted
from dflash2.errors import UserError
from dflash2.loading.bitsandbytes_settings import with_plain_settings
from dflash2.options import declared, must_be, option
from dflash2.proposers import WEIGHTLESS
from dflash2.settings import Settings
from tracing.bundled.published import DEMO_TARGET, PAIRS, SETTINGS
from tracing.request.loading_again import lacking_engine_args, quantization_of
from tracing.request.method_again import method_of, method_options
from tracing.request.models import Models
from tracing.request.own_method import OwnMethod

if TYPE_CHECKING:
    from tracing.format.trace import Trace

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}


@dataclass(frozen=True, kw_only=True)
class Options:
    """All the options of a run: its models, its settings, and how its prompt is asked."""

    models: Models = field(default_factory=Models)
    settings: Settings = field(default_factory=Settings)
    system: str | None = option(
        None,
        "Prompt",
        "The system prompt, in place of any that the conversation has.",
        label="System prompt",
    )
    reasoning: str | None = option(
        None,
        "Prompt",
        "Whether the target thinks before it answers: on, off, or an effort such as low or xhigh.",
        label="Reasoning",
        suggestions=("on", "off", "low", "medium", "xhigh"),
        unset="the template's default",
    )
    raw: bool = option(
        False,
        "Prompt",
        "Have the target continue the prompt as it is, with no chat template.",
        label="Raw text",
    )
    template_args: dict[str, Any] = option(
        {},
        "Prompt",
        "A variable for the chat template, as in enable_thinking=false.",
        label="Template arguments",
        flag="template-arg",
        unset="KEY=VALUE, one on each line",
    )
    chosen: frozenset[str] = frozenset()  # the options that override a request's own
    # Of options from a trace: the engine's arguments that it was made with, and that these lack.
    lacking_engine_args: dict[str, Any] = field(default_factory=dict)
    inherited: frozenset[str] = frozenset()  # the options that a trace gave, and not the user

    @property
    def asking(self) -> dict[str, Any]:
        """The arguments of `Chat.render`."""
        return {name: getattr(self, name) for name in declared(Options)}

    def flat(self) -> dict[str, Any]:
        """All the options in one dict, by name, as `resolve` takes them."""
        return asdict(self.models) | asdict(self.settings) | self.asking


@dataclass(frozen=True)
class Presets:
    """Switches that stand for several options at once."""

    published_settings: bool = option(
        False,
        "Sampling",
        "Use the settings of DFlash2's authors: temperature 1, top-p 0.95, top-k 20, reasoning "
        "xhigh, and up to 4,096 tokens.",
    )


OPTIONS = declared(Models, Settings, Options)


def resolve(given: Mapping[str, Any]) -> Options:
    """Options from flat names. None means "not given".

    A published drafter brings its target, and so does one that was trained here.
    """
    from tracing.request.trained_for import options_for_own_target  # too slow for the help

    values = {name: _plain(name, value) for name, value in _without_none(given).items()}
    published_settings = values.pop("published_settings", False)
    if published_settings:
        values = SETTINGS | values
    if unknown := sorted(values.keys() - OPTIONS.keys()):
        raise _no_such_option(unknown[0])
    chosen = frozenset(values)
    if "drafter" in values:
        values = options_for_own_target(str(values["drafter"]).strip(), values) | values
    models = _declared_in(Models, values)
    settings = _declared_in(Settings, values)
    asking = _declared_in(Options, values)

    names: dict[str, str] = {
        key: _name(models[key]) for key in ("target", "drafter") if key in models
    }
    models = _published_pair(names) | models | names
    if models.get("engine_args"):
        models["engine_args"] = with_plain_settings(models["engine_args"])
    if models.get("server"):
        models["engine"] = "vllm"
    elif published_settings and models.get("target") == DEMO_TARGET and not given.get("reasoning"):
        del asking["reasoning"]  # the demo target does not think
    OPTIONS["engine"].check(models.get("engine", "transformers"))
    return Options(models=Models(**models), settings=Settings(**settings), chosen=chosen, **asking)


def _name(model: object) -> str:
    """A model's name as a text. An own method stays what it is, or it could not be run."""
    return model if isinstance(model, OwnMethod) else str(model).strip()


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _no_such_option(name: str) -> UserError:
    near = difflib.get_close_matches(name, [*OPTIONS, *declared(Presets)], n=1)
    remedy = f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(OPTIONS)}."
    return UserError(f"There is no option {quoted(name)}. {remedy}")


def _plain(name: str, value: Any) -> Any:
    """A value that only Python can give, such as a NumPy integer, in the form that a flag gives."""
    if name == "reasoning" and isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    return value


def _declared_in(owner: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values of those options that one class declares."""
    return {name: values[name] for name in declared(owner) if name in values}


def _published_pair(names: Mapping[str, str]) -> dict[str, Any]:
    """The options of the first published pair with this target or drafter; empty if none has."""
    for pair in PAIRS:
        if all(getattr(pair, role) == name for role, name in names.items()):
            return {key: value for key, value in vars(pair).items() if key != "label"}
    return {}


def refuse_redacted(trace: "Trace") -> None:
    """Refuse to run a trace again if its text has been removed."""
    if trace.redacted:
        raise UserError(
            "The trace is redacted, so it has no text to run again. Use the original trace."
        )


def options_from(trace: "Trace", changes: Mapping[str, Any]) -> Options:
    """The options that a trace ran with, on the PyTorch engine, with some changed.

    A trace may come from anyone, so it never turns on remote code. Of its engine's arguments it
    passes on only the settings of bitsandbytes. A user's own method must be named in `changes`.
    """
    refuse_redacted(trace)
    run = trace.run
    given = _without_none(changes)
    values: dict[str, Any] = run.sampling.model_dump() | {
        "seed": run.seed,
        "dtype": run.dtype,
        "target": run.target.name,
        "draft_sampling": run.draft_sampling,
        "max_new_tokens": max(run.sampling.max_new_tokens, len(trace.output.token_ids)),
    }
    if given.get("target", run.target.name) == run.target.name:
        values["revision"] = run.target.revision
    if run.drafter is None:
        values["drafter"] = "none"
    elif run.is_own_method:
        values |= method_options(run, given)
    elif "drafter" not in given:
        if run.drafter.name in WEIGHTLESS:
            overrides = run.drafter_settings
        else:
            overrides = {key: run.drafter_settings.get(key) for key in run.checkpoint_settings}
        given["overrides"] = overrides | dict(given.get("overrides", {}))
        values |= {
            "drafter": run.drafter.name,
            "drafter_revision": run.drafter.revision,
            "drafter_dtype": None if "dtype" in given else run.drafter.dtype,
            "selector": run.selector,
            "block_size": run.block_size,
            "verify": run.verify,
            "ablate": run.ablation,
        }
    options = resolve(values | given | quantization_of(run, given))
    inherited = frozenset((values | given).keys() - _without_none(changes).keys())
    return replace(
        options, lacking_engine_args=lacking_engine_args(run, given), inherited=inherited
    )


def as_recorded(trace: "Trace") -> dict[str, Any]:
    """By name, the options that would make this trace again, on the engine that made it."""
    prompt = trace.prompt
    arguments = dict(prompt.template_args)
    effort = arguments.pop("reasoning_effort", None) or arguments.pop("reasoning_strength", None)
    thinks = arguments.pop("enable_thinking", None)
    reasoning = effort
    if not effort and thinks is not None:
        reasoning = "on" if thinks else "off"
    systems = [message.content for message in prompt.messages if message.role == "system"]
    method = {"drafter": method_of(trace.run)}  # its mere name, which cannot be run
    return options_from(trace, method).flat() | {
        "engine": "vllm" if trace.run.engine == "vllm" else "transformers",
        "system": systems[0] if systems else None,
        "reasoning": reasoning,
        "raw": not prompt.messages,
        "template_args": arguments,
    }


def assignments(items: Iterable[str], option: str) -> dict[str, Any]:
    """The values of some KEY=VALUE pairs, by key. An error names this `option`."""
    values = {}
    for pair in items:
        key, equals, text = pair.partition("=")
        key = key.strip()
        if not key or not equals:
            raise must_be(option, "KEY=VALUE", pair)
        values[key.replace("-", "_")] = parse_value(text.strip())
    return values


def unescaped(text: str) -> str:
    r"""The text of a flag or a field, with `\n`, `\r`, `\t` and `\\` read as JSON reads them."""
    return re.sub(r"\\([nrt\\])", lambda match: _ESCAPES[match[1]], text)


def escaped(text: str) -> str:
    """A text as a user would type it in a flag or a field: the reverse of `unescaped`."""
    return text.translate({ord(meant): f"\\{letter}" for letter, meant in _ESCAPES.items()})


def parse_value(text: str) -> Any:
    """The VALUE of KEY=VALUE: JSON if it can be, a list if it is `1,2,3`, or else text."""
    if not text:
        return text
    for spelling in (text, f"[{text}]"):
        try:
            return json.loads(spelling)
        except (ValueError, RecursionError):
            continue
    words = {"true": True, "false": False, "none": None}
    return words.get(text.lower(), text)

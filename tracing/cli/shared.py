"""The options that choose and run models, declared once for all the commands that take them."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dflash2.errors import UserError
from dflash2.options import Option, declared
from tracing.request.flags import flag_of
from tracing.request.options import OPTIONS, Presets, assignments, unescaped
from tracing.request.own_method import with_own_method

if TYPE_CHECKING:
    from tracing.request.request import Request

Given = dict[str, Any]  # only the options that the user gave
Traces = Annotated[
    list[Path],
    typer.Argument(metavar="TRACE", help="Trace files, folders of them, or ids from `runs`."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
SkipLong = Annotated[
    bool,
    typer.Option(
        "--skip-long", help="Exit with 0 even if prompts were left out, as too long or refused."
    ),
]
PromptsFile = Annotated[
    Path | None,
    typer.Option(
        "--prompts",
        metavar="FILE",
        help="A file of prompts, or a log of requests: text, CSV, JSON, Parquet or Excel.",
    ),
]
PromptText = Annotated[str | None, typer.Option("--prompt", metavar="TEXT", help="One prompt.")]
MessagesFile = Annotated[
    Path | None,
    typer.Option(
        "--messages", metavar="FILE", help="One conversation, as a JSON list of messages."
    ),
]

_OPTIONS = OPTIONS | declared(Presets)
_METAVARS = {int: "N", float: "NUMBER", str: "TEXT", tuple: "TEXT", dict: "KEY=VALUE"}
_GROUPS = ("Models", "Drafting", "Sampling", "Prompt", "Engine")


def with_options(*groups: str, without: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Replace a command's `given` parameter by the options of these groups (default: all).

    A command that loads models always takes the engine's arguments, which loading may need.
    """
    added = {}
    for group in groups or _GROUPS:
        for name, option in _OPTIONS.items():
            if option.group == group and name not in without:
                added[name] = _parameter(option)
    if "engine_args" not in without:
        added["engine_args"] = _parameter(_OPTIONS["engine_args"])

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            flags = {name: values.pop(name) for name in added}
            command(given=_given_options(flags), **values)

        # Typer reads a command's options from its signature.
        written = inspect.signature(command).parameters.values()
        parameters = [parameter for parameter in written if parameter.name != "given"]
        parameters += added.values()
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    """An option as a parameter for Typer.

    Its default is None, or False for a switch, so that a command knows what was not given.
    """
    switch = option.kind is bool
    text = option.help
    if option.choices:
        text += f" One of: {', '.join(option.choices)}."
    if option.kind in (dict, tuple):
        text += " May be repeated."
    if not switch and option.default not in (None, {}, ()):
        text += f" Default: {str(option.default).removesuffix('.0')}."
    kind: Any
    if switch:
        kind = bool
    elif option.kind in (dict, tuple):
        kind = list[str] | None
    else:
        kind = str | None  # a number too, so that a refusal can quote it as it was typed
    metavar = _METAVARS.get(option.kind)
    flag = typer.Option(
        flag_of(option.name), help=text, metavar=metavar, rich_help_panel=option.group
    )
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if switch else None,
        annotation=Annotated[kind, flag],
    )


def _given_options(flags: dict[str, Any]) -> Given:
    """The options whose flags were given, each with a value of its declared kind."""
    given = {}
    for name, value in flags.items():
        option = _OPTIONS[name]
        if option.kind is bool:
            value = (not option.default) if value else None  # a switch reverses the default
        elif option.kind is dict and value is not None:
            value = assignments(value, name)
        elif option.kind is tuple and value is not None:
            value = tuple(map(unescaped, value))
        elif option.kind in (int, float) and value is not None:
            value = option.number_in(value)
            option.check(value, typed=flags[name])
        if value is not None:
            given[option.name] = value
    return with_own_method(given)


def one_request(prompt: str | None, messages: Path | None) -> "Request":
    """The request in --prompt or --messages. With both, the prompt is the next user turn."""
    from tracing.cli.console import tell
    from tracing.kinds.reading import read_prompt_file
    from tracing.request.request import EMPTY_PROMPT, Request

    if prompt is not None and not prompt.strip():
        raise UserError(EMPTY_PROMPT)
    if messages is None:
        return Request.of(prompt or "")
    file = read_prompt_file(messages)
    first, *others = file.requests
    if others or first.follow_ups:
        raise UserError(f"{messages} holds several prompts, not one conversation. Use --prompts.")
    if prompt is not None:
        answer = (first.logged.message,) if first.logged else ()
        turns = first.messages + answer + Request.of(prompt).messages
        request = replace(first, messages=turns, logged=None, written=None)
        file = replace(file, requests=[request])
    return file.to_run(tell)[0]

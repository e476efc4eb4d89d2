"""The `dflash2-lens` command. A command imports what it needs only when it runs, so that the help
is quick."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from dflash2.errors import DoesNotFit, UserError
from tracing.format.failure import RunFailed
from tracing.request.flags import command_with

# In the order of the help. Each is a function of that name in the module of that name.
COMMANDS = (
    "serve",
    "trace",
    "runs",
    "show",
    "doctor",
    "whatif",
    "check",
    "replay",
    "compare",
    "inside",
    "export",
    "selftest",
    "fetch",
    "bench",
    "train",
    "examples",
    "schema",
)
_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def _with_bare_switches(parameters: list[Any]) -> list[Any]:
    """Take "<bool>" out of the help of each switch, which would seem to need a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))


def build() -> typer.Typer:
    """The Typer app, with every command."""
    app = typer.Typer(
        help="Trace speculative decoding: see which drafts the target accepted, and why it "
        "rejected the others. With no command, this starts the app.",
        cls=_Group,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        command = getattr(import_module(f"tracing.cli.{name}"), name)
        app.command(name, cls=_Command)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, or with none `serve`. An error is printed, and the exit status is then 2."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "serve")
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a model's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()(words, prog_name="dflash2-lens")
    except (UserError, RunFailed) as error:
        from tracing.cli.console import say

        say(error.message, stderr=True)
        if isinstance(error, DoesNotFit) and error.changes:
            say(f"\n{command_with(words, error.changes)}", stderr=True)
        raise SystemExit(2) from None

"""Finding the options that a job was given and would ignore, so that it can refuse them."""

from collections.abc import Mapping
from typing import Any

from tracing.format.trace import Trace
from tracing.request.models import LOADING
from tracing.request.options import as_recorded, resolve

# These only say how to reach and load the models, so a job that loads none may ignore them.
_HARMLESS = {*LOADING, "server", "timeout"}


def choices_in(given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options that could change a figure. An unknown name or a bad value is refused."""
    resolved = resolve(given).flat()
    choices = {}
    for name, value in given.items():
        left_open = value is None or (name == "dtype" and value == "auto")
        if not left_open and name not in _HARMLESS:
            choices[name] = resolved.get(name, value)  # a preset has no resolved value
    return choices


def changed_from(trace: Trace, choices: Mapping[str, Any]) -> list[str]:
    """The names of the choices that differ from what a trace was made with."""
    recorded = as_recorded(trace)
    changed = []
    for name, value in sorted(choices.items()):
        if name == "template_args":  # the trace also has those that the request or reasoning gave
            same = value.items() <= trace.prompt.template_args.items()
        else:
            same = value == recorded.get(name)
        if not same:
            changed.append(name)
    return changed

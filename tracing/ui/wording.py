"""The page's names for options and jobs."""

from dataclasses import replace
from functools import partial
from typing import Any

from dflash2.advice import Advice, Drop, Mention, Use, worded
from dflash2.english import in_a_sentence
from tracing import mentions
from tracing.mentions import Operation, ReplayWith
from tracing.request.flags import assignment, for_the_command_line
from tracing.request.options import OPTIONS
from tracing.request.own_method import names_a_method
from tracing.ui.form import offered
from tracing.ui.site import Site

_OWNERS_SITE = Site()
# The jobs that need no model. A visitor can open only traces.
_FOR_EVERYONE = (mentions.COMPARE, mentions.EXACT_WHATIF, mentions.SHOW_TRACES)
_FOR_THE_OWNER = (mentions.SHOW_COUNTERS, mentions.SHOW_SPEEDS)


def for_the_page(value: Any, site: Site | None = None) -> Any:
    """A copy of a text or a report whose advice names the page's own controls.

    Where the app of this `site` lacks a control, the command or the flag is named instead.
    """
    return worded(value, partial(_name_of, site or _OWNERS_SITE))


def _name_of(site: Site, mention: Mention) -> str:
    match mention:
        case Use(option, value):
            return _setting(site, option, value)
        case Drop():
            return "Reset " + in_a_sentence(_setting(site, name) for name in mention.options)
        case Operation() if _has_control(site, mention):
            return mention.control
        case Operation():
            return f"the command `dflash2-lens {mention.command}`"
        case ReplayWith() if not site.owner_runs:
            source = None if site.shared else mention.source  # visitors see no path
            return for_the_command_line(Advice("run ", replace(mention, source=source), "."))
        case ReplayWith(is_fix=True):
            return "press the button below."
        case ReplayWith(options):
            settings = in_a_sentence(_setting(site, *change) for change in options.items())
            return f"set {settings}, then press “Replay A with the current settings” in Compare."
    raise TypeError(f"The page has no name for {mention!r}.")


def _has_control(site: Site, operation: Operation) -> bool:
    if operation in _FOR_THE_OWNER:
        return not site.shared
    return site.owner_runs or operation in _FOR_EVERYONE


def _setting(site: Site, name: str, value: Any = None) -> str:
    """A field of Settings with its value, or the flag of an option that has no field here."""
    if site.view_only:
        return for_the_command_line(Advice(Use(name, value), " (on the command line)"))
    is_a_file = name == "drafter" and names_a_method(str(value))  # no field can name one
    if is_a_file or name not in offered(site):
        return for_the_command_line(Advice(Use(name, value), " (given when the app starts)"))
    field = f"Settings › “{OPTIONS[name].label}”"
    if value is None:
        return field
    return f"{field} ({_typed(value)})"


def _typed(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return " and ".join(assignment(*item) for item in value.items())
    return str(value)

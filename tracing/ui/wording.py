"""The page's names for options and jobs."""

from typing import Any

from dflash2.advice import Advice, Drop, Mention, Use, worded
from tracing.mentions import Operation, ReplayWith
from tracing.request.flags import assignment, for_the_command_line
from tracing.request.options import OPTIONS


def for_the_page(value: Any) -> Any:
    """A copy of a text or a report whose advice names the page's own controls."""
    return worded(value, _name_of)


def _name_of(mention: Mention) -> str:
    match mention:
        case Use(option, value):
            return _setting(option, value)
        case Drop():
            return "Reset " + " and ".join(_setting(option, None) for option in mention.options)
        case Operation():
            return mention.control
        case ReplayWith(is_fix=True):
            return "press the button below."
        case ReplayWith(options):
            settings = " and ".join(_setting(name, value) for name, value in options.items())
            return f"set {settings}, then press “Replay A with the current settings” in Compare."
    raise TypeError(f"The page has no name for {mention!r}.")


def _setting(name: str, value: Any) -> str:
    """A field of Settings with its value, or the flag of an option that has no field."""
    option = OPTIONS.get(name)
    if option is None or option.label is None:
        return for_the_command_line(Advice(Use(name, value), " (given when the app starts)"))
    field = f"Settings › “{option.label}”"
    if value is None:
        return field
    return f"{field} ({_typed(value)})"


def _typed(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return " and ".join(assignment(*item) for item in value.items())
    return str(value)

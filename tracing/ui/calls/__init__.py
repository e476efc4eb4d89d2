"""What the page may ask of the app. Each call takes the person's workspace, and gives JSON."""

from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict, validate_call

from tracing.ui.calls import (
    deleting,
    exact,
    files,
    inside,
    opening,
    prompt_files,
    servers,
    views,
    work,
)

_with_checked_arguments = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
_MODULES = (views, exact, files, deleting, inside, opening, prompt_files, servers, work)
# The page uses the functions' names, and those of their arguments after the first.
CALLS: dict[str, Callable[..., Any]] = {
    call.__name__: _with_checked_arguments(call) for module in _MODULES for call in module.CALLS
}

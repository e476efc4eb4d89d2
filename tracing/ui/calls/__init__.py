"""What the page may ask of the app. Each call takes the person's workspace, and gives JSON."""

from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict, validate_call

from tracing.ui.calls import exact, files, inside, prompt_files, views, work

_checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
CALLS: dict[str, Callable[..., Any]] = {
    call.__name__: _checked(call)
    for module in (views, exact, files, inside, prompt_files, work)
    for call in module.CALLS
}

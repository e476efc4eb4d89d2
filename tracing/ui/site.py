"""What the person who starts the app decides."""

import secrets
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from dflash2.settings import Settings
from tracing.request.options import Options
from tracing.ui.private_names import PrivateNames, with_whole_paths

DEFAULT_TOKENS = 128  # the length limit that the form starts with

# What one visitor may hold. docs/teaching.md adds these up.
MOST_VISITORS = 100
VISITOR_RUNS = 20
VISITOR_RUN_BYTES = 8 << 20  # of all their runs, while they are not open
VISITOR_UPLOAD_BYTES = 8 << 20  # of one upload, unzipped
VISITOR_UPLOAD_FILES = 100
VISITOR_UPLOAD_MEMORY = 192 << 20  # of one upload once it is open: what 8 MiB of steps may take
VISITOR_PROMPT_CHARACTERS = 4000
VISITOR_PATIENCE_SECONDS = 60
VISITOR_BLOCK_SIZE = 16
VISITOR_TOKENS = 256  # of an answer, unless the owner sets another limit


@dataclass(frozen=True, kw_only=True)
class Site:
    """How the app was started: its options, what it opens first, and who may do what."""

    options: Options = field(
        default_factory=lambda: Options(settings=Settings(max_new_tokens=DEFAULT_TOKENS))
    )
    given: tuple[Path, ...] = ()  # traces and folders from the command line
    counters: str | None = None  # the name of the saved counters to open first
    view_only: bool = False
    password: str | None = None
    token_cap: int = VISITOR_TOKENS
    # New at each start, so that a page can tell a restart from a sign-out.
    start_id: str = field(default_factory=lambda: secrets.token_hex(8))

    def __post_init__(self) -> None:
        if self.shared:
            options = replace(self.options, models=with_whole_paths(self.options.models))
            object.__setattr__(self, "options", options)  # the class is frozen

    @cached_property
    def private_names(self) -> PrivateNames:
        """What the visitors of a shared app see in place of paths."""
        return PrivateNames(self.options.models)

    def shown(self, message: str) -> str:
        """One of the app's messages as the page may have it: for visitors, with no path."""
        return self.private_names.in_text(message) if self.shared else message

    @property
    def shared(self) -> bool:
        """Whether the app has a password.

        Everyone in the page is then a visitor, since a network address proves nothing.
        """
        return bool(self.password)

    @property
    def owner_runs(self) -> bool:
        """Whether the page may choose models and start long jobs."""
        return not self.shared and not self.view_only

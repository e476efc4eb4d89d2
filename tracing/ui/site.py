"""What the person who starts the app decides."""

from dataclasses import dataclass, field
from pathlib import Path

from dflash2.settings import Settings
from tracing.request.options import Options

# What one visitor may hold. docs/teaching.md adds these up.
MOST_VISITORS = 100
VISITOR_RUNS, VISITOR_RUN_BYTES = 20, 8 << 20  # zipped
VISITOR_UPLOAD_BYTES = 8 << 20  # of one upload, unzipped
VISITOR_PROMPT_CHARACTERS = 4000
VISITOR_PATIENCE_SECONDS = 60
VISITOR_BLOCK_SIZE = 16


@dataclass(frozen=True, kw_only=True)
class Site:
    options: Options = field(default_factory=lambda: Options(settings=Settings(max_new_tokens=128)))
    given: tuple[Path, ...] = ()  # traces and folders from the command line
    counters: str | None = None  # the name of those to open first
    view_only: bool = False
    password: str | None = None
    token_cap: int = 256  # for visitors

    @property
    def shared(self) -> bool:
        """With a password everyone in the page is a visitor: an address proves nothing."""
        return bool(self.password)

    @property
    def owner_runs(self) -> bool:
        """Whether the page may choose models and start long jobs."""
        return not self.shared and not self.view_only

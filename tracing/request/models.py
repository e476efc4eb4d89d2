"""The options that say which models to run, and on what."""

from dataclasses import dataclass, field, replace
from typing import Any

from dflash2.proposers import WEIGHTLESS
from tracing.bundled.assets import asset
from tracing.bundled.published import BUNDLED_DRAFTERS, DEMO_TARGET


@dataclass(frozen=True, kw_only=True)
class Models:
    """Which models to run, and on what."""

    target: str = DEMO_TARGET
    drafter: str = "demo"
    revision: str | None = None
    drafter_revision: str | None = None
    device: str = "auto"
    dtype: str = "auto"
    drafter_dtype: str | None = None
    trust_remote_code: bool = False
    allow_pickle: bool = False
    hub_kernels: bool = False
    overrides: dict[str, Any] = field(default_factory=dict)
    engine: str = "transformers"
    engine_args: dict[str, Any] = field(default_factory=dict)
    server: str | None = None

    def without_drafter(self) -> "Models":
        """The same target, for plain decoding."""
        return replace(self, drafter="none", drafter_revision=None, overrides={})

    @property
    def weightless(self) -> bool:
        """Whether the drafter is a method that needs no checkpoint."""
        return self.drafter in WEIGHTLESS

    @property
    def drafter_source(self) -> str | None:
        """The drafter as a folder or hub id; None if there are no weights to load."""
        if self.drafter in BUNDLED_DRAFTERS:
            return str(asset("drafters", BUNDLED_DRAFTERS[self.drafter]))
        return None if self.weightless or self.drafter.lower() == "none" else self.drafter

"""Costs that can be chosen by name, each with where its numbers come from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CostPreset:
    """Some costs with a name, for those who have not timed their own server."""

    name: str  # stands wherever costs can be typed
    subject: str  # what takes these times, as it reads in a sentence
    times: str  # as costs are typed
    is_measured: bool
    source: str

    @property
    def label(self) -> str:
        return f"{'Measured' if self.is_measured else 'Assumed'}: {self.subject}"


_FITTED = (
    "These times are assumed, not measured: they were fitted to two published speeds of "
    "Qwen3.8-27B on one H200 (vLLM PR 52816)"
)

# Their times are those of the lesson's model of costs, and a test keeps them so.
PRESETS = (
    CostPreset(
        "gpu-idle",
        "a 27B model on an idle GPU",
        "1=15.6,8=16.4,64=22.7,draft=4.3",
        is_measured=False,
        source=f"{_FITTED}, for one request at a time.",
    ),
    CostPreset(
        "gpu-busy",
        "a 27B model on a busy GPU",
        "1=25.5,8=50.6,64=252,draft=4.3",
        is_measured=False,
        source=f"{_FITTED}, for 32 requests at a time.",
    ),
)


def recorded_preset(run_settings: Mapping[str, Any]) -> CostPreset | None:
    """The costs that were measured when a run was recorded, as the example workload's were."""
    times = run_settings.get("costs")
    machine = run_settings.get("costs_measured_on")
    if not (isinstance(times, str) and isinstance(machine, str)):
        return None
    source = f"These were timed on {machine}, so a server's will differ."
    return CostPreset("recorded", "this run's models", times, is_measured=True, source=source)


def preset_named(name: str) -> CostPreset | None:
    """The preset with this name, however it is capitalised, or None."""
    return next((preset for preset in PRESETS if preset.name == name.strip().lower()), None)

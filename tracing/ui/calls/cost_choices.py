"""The costs in the page's address, and what the form that chooses them shows."""

from dataclasses import replace

from dflash2.errors import UserError
from tracing.report.view import ViewModel
from tracing.stats.cost_presets import PRESETS, CostPreset
from tracing.stats.costs import Costs

# An address with no costs means those recorded with the run, if it has any. This turns them off.
_NO_COSTS = "none"


def chosen_costs(text: str, recorded: CostPreset | None) -> tuple[Costs | None, ViewModel]:
    """The costs that the address's text means, if any, and the `CostChoices` that show them."""
    text = text.strip()
    costs = None
    problem = ""
    try:
        costs = _costs_in(text, recorded)
    except UserError as error:
        problem = error.message

    no_costs = _NO_COSTS if recorded else ""
    options = [(no_costs, "None: count steps only")]
    if recorded:
        options.append(("", recorded.label))
    options += [(preset.name, preset.label) for preset in PRESETS]

    preset = costs.preset if costs else None
    if preset:
        chosen = "" if preset is recorded else preset.name
    elif costs or problem:
        chosen = None
    else:
        chosen = no_costs
    return costs, {
        "options": options,
        "chosen": chosen,
        "source": preset.source if preset else "",
        "times": _times(costs) if costs else None,
        "problem": problem,
    }


def _costs_in(text: str, recorded: CostPreset | None) -> Costs | None:
    if not text and recorded:
        return replace(Costs.parse(recorded.times), preset=recorded)
    if text in ("", _NO_COSTS):
        return None
    return Costs.parse(text)


def _times(costs: Costs) -> ViewModel:
    percent = round(100 * costs.error, 6)
    return {"target": list(costs.verify.items()), "drafter": costs.draft, "error": percent}

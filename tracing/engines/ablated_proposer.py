"""Taking one part out of a loaded drafter, as `--ablate` asks."""

from dflash2.advice import Advice, Drop
from dflash2.english import in_a_sentence
from dflash2.errors import BadOption, UserError
from dflash2.model.config import DrafterConfig
from dflash2.model.convolution import Convolution
from dflash2.model.drafter import Drafter
from dflash2.proposers import proposer_class
from dflash2.proposers.interface import Proposer


def check_ablation(part: str | None, config: DrafterConfig | None) -> None:
    """Refuse a part that the drafter lacks. `config` is None unless it is a block drafter."""
    if part is None:
        return
    if config is None:
        raise UserError(
            Advice("Only a DFlash2, DFlash or DSpark drafter can be ablated. ", Drop("ablate"), ".")
        )
    if part == "convolution" and (config.method != "dflash2" or config.conv_kernel_size < 2):
        raise BadOption("ablate", "This drafter has no convolution to switch off.")
    layer = _ablated_layer(part)
    if layer is not None and layer not in config.target_layer_ids:
        choices = in_a_sentence((f"layer:{number}" for number in config.target_layer_ids), "or")
        raise BadOption(
            "ablate", f"The drafter does not read the target's layer {layer}. Choose {choices}."
        )


def proposer_without(part: str | None, drafter: Drafter) -> Proposer:
    """The drafter's proposer, with `part` taken out if one is named.

    This changes the drafter's weights, so call it before they are packed.
    """
    if part == "convolution":
        for module in drafter.modules():
            if isinstance(module, Convolution):
                module.silence_neighbours()
    return proposer_class(drafter.config.method)(drafter, _ablated_layer(part))


def _ablated_layer(part: str | None) -> int | None:
    if not part or part == "convolution":
        return None
    return int(part.removeprefix("layer:"))

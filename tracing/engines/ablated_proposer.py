"""`--ablate` on a loaded drafter."""

from dflash2.advice import Advice, Drop
from dflash2.errors import UserError
from dflash2.model.config import DrafterConfig
from dflash2.model.convolution import Convolution
from dflash2.model.drafter import Drafter
from dflash2.proposers import proposer_class
from dflash2.proposers.interface import Proposer


def check_ablation(part: str | None, config: DrafterConfig | None) -> None:
    if part is None:
        return
    if config is None:
        raise UserError(
            Advice("Only a DFlash2, DFlash or DSpark drafter can be ablated. ", Drop("ablate"), ".")
        )
    if part == "convolution" and (config.method != "dflash2" or config.conv_kernel_size < 2):
        raise UserError("This drafter has no convolution to ablate.")
    if (layer := _layer(part)) is not None and layer not in config.target_layer_ids:
        read = ", ".join(map(str, config.target_layer_ids))
        raise UserError(f"The drafter reads the target's layers {read}, and not {layer}.")


def proposer_without(part: str | None, drafter: Drafter) -> Proposer:
    """It changes the drafter's weights, so call it before they are packed."""
    for module in drafter.modules() if part == "convolution" else ():
        if isinstance(module, Convolution):
            module.silence_neighbours()
    return proposer_class(drafter.config.method)(drafter, _layer(part))


def _layer(part: str | None) -> int | None:
    return int(part.removeprefix("layer:")) if part and part != "convolution" else None

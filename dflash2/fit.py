"""Does the drafter fit the target? Answered from the configs, before any download."""

from typing import Any

from dflash2.config import DrafterConfig
from dflash2.errors import UserError


def check_pair(drafter: DrafterConfig, target_config: Any) -> None:
    text = target_config.get_text_config(decoder=True)
    depth, deepest = text.num_hidden_layers, max(drafter.target_layer_ids)
    if drafter.hidden_size != text.hidden_size:
        problem = f"its hidden size is {drafter.hidden_size}, the target's {text.hidden_size}"
    elif drafter.vocab_size != text.vocab_size:
        problem = f"its vocabulary is {drafter.vocab_size:,}, the target's {text.vocab_size:,}"
    elif deepest >= depth:
        problem = f"it reads layer {deepest}, but the target's layers are 0 to {depth - 1}"
    elif drafter.num_target_layers not in (None, depth):
        problem = f"it was made for {drafter.num_target_layers} layers, the target has {depth}"
    else:
        return
    raise UserError(
        f"The drafter does not fit the target: {problem}. "
        "Choose a drafter trained for this target, or the drafter 'none'."
    )

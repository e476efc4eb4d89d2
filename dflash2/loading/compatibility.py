"""Does the drafter fit the target? Answered from the configs, before any download."""

from typing import Any

from dflash2.errors import UserError
from dflash2.model.config import DrafterConfig


def check_pair(drafter: DrafterConfig, target_config: Any) -> None:
    check_shapes(drafter, target_config)
    text = target_config.get_text_config(decoder=True)
    if drafter.vocab_size != text.vocab_size:
        raise _misfit(f"its vocabulary is {drafter.vocab_size:,}, the target's {text.vocab_size:,}")
    if (depth := drafter.num_target_layers) not in (None, text.num_hidden_layers):
        raise _misfit(f"it was made for {depth} layers, the target has {text.num_hidden_layers}")


def check_shapes(drafter: DrafterConfig, target_config: Any) -> None:
    """The part without which no engine can run the pair."""
    text = target_config.get_text_config(decoder=True)
    depth, deepest = text.num_hidden_layers, max(drafter.target_layer_ids)
    if drafter.hidden_size != text.hidden_size:
        raise _misfit(f"its hidden size is {drafter.hidden_size}, the target's {text.hidden_size}")
    if deepest >= depth:
        raise _misfit(f"it reads layer {deepest}, but the target's layers are 0 to {depth - 1}")


def _misfit(problem: str) -> UserError:
    return UserError(
        f"The drafter does not fit the target: {problem}. "
        "Choose a drafter trained for this target, or the drafter 'none'."
    )


def check_tokenizers(drafter: Any, target: Any) -> None:
    """A draft model's ids must mean what the target's do. One may have a few more at the end."""
    ours, theirs = ({i: text for text, i in x.get_vocab().items()} for x in (drafter, target))
    if other := sum(ours[i] != theirs[i] for i in ours.keys() & theirs.keys()):
        raise UserError(
            f"The draft model's tokenizer spells {other:,} token ids otherwise than the target's. "
            "Choose a model with the target's vocabulary, such as a smaller one of its family."
        )

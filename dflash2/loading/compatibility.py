"""Does the drafter fit the target? Answered from the configs, before any download."""

from typing import Any

from dflash2.english import counted
from dflash2.errors import Misfit, UserError
from dflash2.model.config import DrafterConfig


def check_pair(drafter: DrafterConfig, target_config: Any) -> None:
    """Refuse a drafter whose shapes, vocabulary or stated depth are not the target's."""
    check_shapes(drafter, target_config)
    text = target_config.get_text_config(decoder=True)
    if drafter.vocab_size != text.vocab_size:
        raise Misfit(
            f"its vocabulary has {drafter.vocab_size:,} tokens, and the target's has "
            f"{text.vocab_size:,}"
        )
    depth = drafter.num_target_layers
    if depth is not None and depth != text.num_hidden_layers:
        raise Misfit(
            f"it was made for a target of {counted(depth, 'layer')}, and this one has "
            f"{text.num_hidden_layers}"
        )


def check_shapes(drafter: DrafterConfig, target_config: Any) -> None:
    """Refuse a pair that no engine can run: of two hidden sizes, or with a tap past the end."""
    text = target_config.get_text_config(decoder=True)
    depth = text.num_hidden_layers
    deepest = max(drafter.target_layer_ids)
    if drafter.hidden_size != text.hidden_size:
        raise Misfit(
            f"its hidden size is {drafter.hidden_size}, and the target's is {text.hidden_size}"
        )
    if deepest >= depth:
        raise Misfit(f"it reads layer {deepest}, but the target's layers are 0 to {depth - 1}")


def check_tokenizers(drafter: Any, target: Any) -> None:
    """Refuse a draft model's tokenizer whose ids do not mean what the target's do.

    Either may have a few more ids at the end.
    """
    drafter_tokens = _tokens_by_id(drafter)
    target_tokens = _tokens_by_id(target)
    shared_ids = drafter_tokens.keys() & target_tokens.keys()
    differing = sum(drafter_tokens[i] != target_tokens[i] for i in shared_ids)
    if differing:
        raise UserError(
            "The draft model's tokenizer and the target's disagree on "
            f"{counted(differing, 'token id')}. "
            "Choose a model with the target's vocabulary, such as a smaller one of its family."
        )


def _tokens_by_id(tokenizer: Any) -> dict[int, str]:
    return {token_id: token for token, token_id in tokenizer.get_vocab().items()}

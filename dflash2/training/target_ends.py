"""A target without its layers. Once its answers are on disk, training needs only its two ends."""

import torch
from accelerate.utils import has_offloaded_params
from torch import nn

from dflash2.model.target import Target


class TargetEnds(nn.Module):
    """A target's embedding and head. They share its tensors, and keep no layer of it in memory."""

    def __init__(self, target: Target, with_head: bool) -> None:
        """`with_head` is false for a drafter that has a head of its own."""
        super().__init__()
        self.config = target.model.config
        self.embedding = nn.Embedding.from_pretrained(target.embedding_weight)
        self.head: nn.Linear | None = None
        if with_head:
            weight = target.head_weight
            self.head = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
            self.head.weight = nn.Parameter(weight, requires_grad=False)
            self.head.register_parameter("bias", _head_bias(target))

    def beside(self, device: torch.device) -> Target:
        """The ends as the target of a drafter on `device`. It embeds and scores, but cannot read.

        The embedding goes to the CPU, since a step looks up only a few of its rows.
        """
        self.embedding.cpu()
        if self.head is not None:
            self.head.to(device)
        return Target(self)

    def get_input_embeddings(self) -> nn.Module:
        return self.embedding

    def get_output_embeddings(self) -> nn.Module | None:
        return self.head


def _head_bias(target: Target) -> nn.Parameter | None:
    """The bias that a few targets' heads have. An offloaded head's is with its hook."""
    head = target.model.get_output_embeddings()
    if getattr(head, "bias", None) is None:
        return None
    bias = head._hf_hook.weights_map["bias"] if has_offloaded_params(head) else head.bias
    return nn.Parameter(bias, requires_grad=False)

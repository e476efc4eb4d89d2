"""The target adapter: what speculative decoding needs from any Transformers causal model."""

import inspect
from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from accelerate.utils import has_offloaded_params
from torch import Tensor
from torch.nn import functional as F
from transformers import Cache

from dflash2.errors import UserError
from dflash2.model.attention import with_shared_keys
from dflash2.model.devices import without_cudnn_attention
from dflash2.model.hub_kernels import allowed


class Target:
    """A causal language model seen as logits, tapped features, an embedding and a head.

    Unless `hub_kernels` is true, a pass that would load a kernel from the hub is an error.
    """

    def __init__(self, model: Any, hub_kernels: bool = True) -> None:
        self.model = model
        self.hub_kernels = hub_kernels
        self.config = model.config.get_text_config(decoder=True)
        accepted = inspect.signature(model.forward).parameters
        self._cache_argument = "cache" if "cache" in accepted else "past_key_values"
        self._trims_logits = "logits_to_keep" in accepted

    @property
    def device(self) -> torch.device:
        """The device where token ids go in. An embedding that was left on the CPU fetches them."""
        device = _runs_on(self.model.get_input_embeddings())
        return self.head_device if device.type == "cpu" else device

    @property
    def head_device(self) -> torch.device:
        """The device where logits come out."""
        return _runs_on(self.model.get_output_embeddings())

    @property
    def devices(self) -> set[torch.device]:
        """Every device that computes in a pass."""
        only_looked_up = set(self.model.get_input_embeddings().parameters())
        weights = set(self.model.parameters()) - only_looked_up
        places = {weight.device for weight in weights if not weight.is_meta}
        return places | {self.device, self.head_device}

    @property
    def stop_ids(self) -> frozenset[int]:
        """Every end token. Some models list them all only in their generation config."""
        ids: list[int] = []
        for config in (getattr(self.model, "generation_config", None), self.config):
            eos = getattr(config, "eos_token_id", None)
            if isinstance(eos, list | tuple):
                ids.extend(eos)
            elif eos is not None:
                ids.append(eos)
        return frozenset(ids)

    @property
    def embedding_weight(self) -> Tensor:
        """The embedding's table [V, H]."""
        return _weight(self.model.get_input_embeddings(), "embedding")

    @property
    def head_weight(self) -> Tensor:
        """The output projection's weight [V, H]."""
        return _weight(self.model.get_output_embeddings(), "head")

    def embed(self, ids: Tensor) -> Tensor:
        """Return raw embedding rows: some modules scale or normalise, and drafters want neither."""
        table = self.embedding_weight
        return F.embedding(ids.to(table.device), table).to(ids.device)

    def head(self, hidden: Tensor) -> Tensor:
        """Return the bare output projection of a drafter's rows. Never used to verify."""
        module = self.model.get_output_embeddings()
        dtype = module.weight.dtype if _is_plain(module) else self.model.dtype
        return module(hidden.to(_runs_on(module), dtype)).to(hidden.device)

    def forward(
        self, ids: Tensor, cache: Cache, layer_ids: Sequence[int], keep: int, **inputs: Any
    ) -> tuple[Tensor, Tensor | None]:
        """Return the last logits [N, keep, V] and the features [N, T, taps * H] of ids [N, T]."""
        inputs[self._cache_argument] = cache
        if self._trims_logits:
            inputs["logits_to_keep"] = keep
        if layer_ids:  # entry 0 of `hidden_states` is the embedding; unlisted entries are not kept
            inputs["output_hidden_states"] = sorted({i + 1 for i in layer_ids})
        with allowed(self.hub_kernels), without_cudnn_attention(), with_shared_keys():
            output = self.model(input_ids=ids, use_cache=True, **inputs)
        logits = output.logits[:, -keep:]
        if not layer_ids:
            return logits, None
        taps = [output.hidden_states[i + 1].to(logits.device) for i in layer_ids]
        return logits, torch.cat(taps, dim=-1)


def _runs_on(module: Any) -> torch.device:
    """The device on which a module runs. An offloaded one holds only meta tensors: ask its hook."""
    if has_offloaded_params(module):
        return torch.device(module._hf_hook.execution_device)
    return next(chain(module.parameters(), module.buffers())).device


def _is_plain(module: Any) -> bool:
    """Whether a module's weight is unquantised: floating point, of 16 bits or more."""
    weight = getattr(module, "weight", None)
    return weight is not None and weight.is_floating_point() and weight.dtype.itemsize > 1


def _weight(module: Any, role: str) -> Tensor:
    """A module's plain weight. An offloaded one is read in place, not sent to a GPU whole."""
    if not _is_plain(module):
        raise UserError(
            f"The target's {role} is quantised, but the drafter needs its plain rows. "
            f"Choose a checkpoint that keeps its {role} in 16 bits."
        )
    if has_offloaded_params(module):
        return module._hf_hook.weights_map["weight"]
    return module.weight

"""The target adapter: what speculative decoding needs from any Transformers causal model."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import Cache


class Target:
    """A causal language model seen as logits, tapped features, an embedding and a head."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.config = model.config.get_text_config(decoder=True)
        accepted = inspect.signature(model.forward).parameters
        self._cache_argument = "cache" if "cache" in accepted else "past_key_values"
        self._trims_logits = "logits_to_keep" in accepted

    @property
    def device(self) -> torch.device:
        """Where token ids go in."""
        return self.model.device

    @property
    def stop_ids(self) -> frozenset[int]:
        """Every end token. Some models list them all only in their generation config."""
        sources = (getattr(self.model, "generation_config", None), self.config)
        ids = [getattr(source, "eos_token_id", None) for source in sources]
        lists = [x if isinstance(x, list | tuple) else [x] for x in ids if x is not None]
        return frozenset(token for tokens in lists for token in tokens)

    def embed(self, ids: Tensor) -> Tensor:
        """Raw embedding rows: some embedding modules scale or normalise, and drafters want none."""
        module = self.model.get_input_embeddings()
        return F.embedding(ids.to(module.weight.device), module.weight).to(ids.device)

    def head(self, hidden: Tensor) -> Tensor:
        """The bare output projection, for a drafter's rows. Never used to verify."""
        module = self.model.get_output_embeddings()
        weight = module.weight
        dtype = weight.dtype if weight.is_floating_point() else self.model.dtype
        return module(hidden.to(weight.device, dtype)).to(hidden.device)

    def forward(
        self, ids: Tensor, cache: Cache, layer_ids: Sequence[int], keep: int, **inputs: Any
    ) -> tuple[Tensor, Tensor | None]:
        """From ids [N, T], the last `keep` logits [N, keep, V] and features [N, T, taps * H]."""
        inputs[self._cache_argument] = cache
        if self._trims_logits:
            inputs["logits_to_keep"] = keep
        if layer_ids:  # entry 0 of `hidden_states` is the embedding; unlisted entries are not kept
            inputs["output_hidden_states"] = sorted({i + 1 for i in layer_ids})
        output = self.model(input_ids=ids, use_cache=True, **inputs)
        logits = output.logits[:, -keep:]
        if not layer_ids:
            return logits, None
        taps = [output.hidden_states[i + 1].to(logits.device) for i in layer_ids]
        return logits, torch.cat(taps, dim=-1)

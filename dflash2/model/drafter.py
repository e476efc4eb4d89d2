"""The drafter: one backbone for all three methods, under the published tensor names."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn
from transformers.models.qwen3.modeling_qwen3 import Qwen3RotaryEmbedding

from dflash2.advice import Advice, Use
from dflash2.english import quoted
from dflash2.errors import UserError
from dflash2.hooks import Hooks, unobserved
from dflash2.model.backbone import Layer, Rope, backbone_config, visibility
from dflash2.model.config import DrafterConfig
from dflash2.model.dspark_heads import ConfidenceHead, MarkovHead
from dflash2.model.kv_cache import GrowingLayer
from dflash2.model.norm import Norm
from dflash2.model.selector import Selector
from dflash2.model.target import Target

Context = list[GrowingLayer]  # each layer's keys and values for the committed text
Module = TypeVar("Module", bound=nn.Module)


class Drafter(nn.Module):
    """A DFlash2, DFlash or DSpark drafter. It borrows the target's embedding and head."""

    d2t: Tensor | None
    """With a reduced vocabulary, what to add to a column of the logits to get its token id."""

    def __init__(
        self, config: DrafterConfig, own_embedding: bool = False, own_head: bool = False
    ) -> None:
        super().__init__()
        self.config = config
        hidden = config.hidden_size
        vocab = config.vocab_size
        qwen = backbone_config(config)
        outputs = config.draft_vocab_size or vocab
        self.fc = nn.Linear(len(config.target_layer_ids) * hidden, hidden, bias=False)
        self.hidden_norm = Norm(hidden, config)
        self.layers = nn.ModuleList(Layer(config, qwen) for _ in range(config.num_hidden_layers))
        self.norm = Norm(hidden, config)
        with torch.device("cpu"):  # its table is computed, not loaded, so never on the meta device
            self.rotary = Qwen3RotaryEmbedding(qwen)
        self.embed_tokens = nn.Embedding(vocab, hidden) if own_embedding else None
        reduced = config.draft_vocab_size is not None
        self.lm_head = nn.Linear(hidden, outputs, bias=False) if own_head or reduced else None
        self.register_buffer("d2t", torch.zeros(outputs, dtype=torch.long) if reduced else None)

        self.candidate_selector: Selector | None = None
        self.markov_head: MarkovHead | None = None
        self.confidence_head: ConfidenceHead | None = None
        if config.method == "dflash2":
            self.candidate_selector = Selector(vocab, hidden, config.selector_rank)
        if config.method == "dspark" and config.markov_rank:
            self.markov_head = MarkovHead(vocab, outputs, config.markov_rank)
        if config.method == "dspark" and config.enable_confidence_head:
            markov_inputs = config.markov_rank if config.confidence_head_with_markov else 0
            self.confidence_head = ConfidenceHead(hidden, markov_inputs)

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.fc.weight.device

    def new_context(self) -> Context:
        """Return an empty context, for `extend` to fill."""
        return [GrowingLayer() for _ in self.layers]

    def extend(self, context: Context, features: Tensor) -> None:
        """Add committed positions, as target features [N, T, taps * H], to the context."""
        x = self.hidden_norm(self.fc(features.to(self.fc.weight)))
        start = context[0].get_seq_length()
        rope = self._rope(x, torch.arange(start, start + x.shape[1], device=x.device)[None])
        for layer, cached in zip(self.layers, context, strict=True):
            assert isinstance(layer, Layer)
            cached.update(*layer.self_attn.keys_and_values(x, rope))

    def forward(
        self,
        target: Target,
        context: Context,
        anchor_ids: Tensor,
        slots: int,
        positions: Tensor | None = None,
        hooks: Hooks | None = None,
    ) -> Tensor:
        """Return the slots' hidden rows [N, A, slots, H] for A blocks, from anchor ids [N, A].

        Decoding drafts one block, right after the context. Training gives the anchors' positions
        [N, A], and each block sees only the context before its own anchor. `hooks` are for
        decoding.
        """
        config = self.config
        length = context[0].get_seq_length()
        decoding = positions is None
        rows = slots if config.sample_from_anchor else slots + 1
        x = self._embed_blocks(target, anchor_ids, rows)
        anchors = torch.full_like(anchor_ids, length) if positions is None else positions
        rope = self._rope(x, (anchors[..., None] + torch.arange(rows, device=x.device)).flatten(1))

        masks: dict[str, Tensor | None] = {}  # layers of one kind share their mask
        for index, (layer, cached) in enumerate(zip(self.layers, context, strict=True)):
            window = config.window(index)
            kind = config.layer_types[index]
            first = max(0, length - window) if decoding and window else 0
            if kind not in masks:
                sees_all = decoding and not window and not config.causal(index)
                masks[kind] = (
                    None if sees_all else visibility(config, index, anchors, rows, first, length)
                )
            report = unobserved if hooks is None else hooks.in_layer(index)
            x = layer(x, rope, cached, first, masks[kind], report)
        return self.norm(x[:, :, -slots:])

    def _embed_blocks(self, target: Target, anchor_ids: Tensor, rows: int) -> Tensor:
        """The blocks' input [N, A, rows, H]: each is its anchor, followed by mask tokens."""
        ids = anchor_ids.new_full((*anchor_ids.shape, rows), self.config.mask_token_id)
        ids[..., 0] = anchor_ids
        embed = target.embed if self.embed_tokens is None else self.embed_tokens
        return (embed(ids) * self.config.input_embedding_scale).to(self.fc.weight)

    def _rope(self, x: Tensor, positions: Tensor) -> Rope:
        cos, sin = self.rotary(x, positions)
        return cos, sin, self.config.is_neox_style

    def with_config(self, config: DrafterConfig) -> "Drafter":
        """Return a drafter that shares these tensors, under settings that change no shape."""
        variant = _sharing_tensors(self)
        variant.config = config
        for module in variant.modules():
            if isinstance(module, Norm):
                module.adds_one = config.use_gemma_norm
        variant.rotary = Qwen3RotaryEmbedding(backbone_config(config)).to(self.device)
        return variant

    def logits(self, target: Target, hidden: Tensor) -> Tensor:
        """Return the unary logits over the draft vocabulary."""
        return self.scaled(target.head(hidden) if self.lm_head is None else self.lm_head(hidden))

    def scaled(self, logits: Tensor) -> Tensor:
        """Return raw logits after the config's multiplier and soft cap."""
        if self.config.output_multiplier != 1:
            logits = logits * self.config.output_multiplier
        if cap := self.config.final_logit_softcapping:
            logits = torch.tanh(logits / cap) * cap
        return logits

    def token_ids(self, columns: Tensor) -> Tensor:
        """Return the target's ids for columns of the logits."""
        return columns if self.d2t is None else columns + self.d2t[columns]


def _sharing_tensors(module: Module) -> Module:
    """A copy of a module and of those within it, whose tensors are still the original's."""
    twin = copy.copy(module)
    twin._modules = dict(module._modules)
    for name, child in module.named_children():
        twin._modules[name] = _sharing_tensors(child)
    return twin


def on_meta_device(
    config: DrafterConfig, own_embedding: bool = False, own_head: bool = False
) -> Drafter:
    """A drafter with its shapes and no weights. Settings that cannot be built are refused."""
    try:
        with torch.device("meta"):
            return Drafter(config, own_embedding, own_head)
    except KeyError as error:
        raise UserError(
            Advice(
                f"The drafter's hidden_act or rope_parameters name {quoted(str(error.args[0]))}, "
                "which is unknown or absent. Check its config.json, and any changes in ",
                Use("overrides"),
                ".",
            )
        ) from None

"""Writes the golden values in this folder with speculators 0.9.0, which needs a venv of its own.

pip install torch transformers==5.19.0 hs-connectors speculators==0.9.0
TORCHDYNAMO_DISABLE=1 python tests/golden/make.py
"""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from speculators.models.dflash2.config import DFlash2SpeculatorConfig
from speculators.models.dflash2.core import DFlash2DraftModel
from speculators.models.dspark.config import DSparkSpeculatorConfig
from speculators.models.dspark.core import DSparkDraftModel
from transformers import Qwen3Config

VOCAB = 40
HIDDEN = 16
LENGTH = 24  # of the text
ANCHOR = 11  # its position in the text
DSPARK = (DSparkSpeculatorConfig, DSparkDraftModel)
DFLASH2 = (DFlash2SpeculatorConfig, DFlash2DraftModel)
YARN = {
    "rope_type": "yarn",
    "factor": 32.0,
    "original_max_position_embeddings": 64,
    "rope_theta": 1e4,
}
SLIDING = {
    "layer_types": ["sliding_attention", "full_attention"],
    "sliding_window": 6,
    "use_sliding_window": True,
}
SELECTOR = {"conv_group_size": 4, "selector_rank": 4, "selector_top_k": 5}
CASES = {
    "dspark": (
        DSPARK,
        {"rope_parameters": YARN, "max_position_embeddings": 2048},
        {"markov_rank": 4},
    ),
    "dspark-masks": (
        DSPARK,
        SLIDING,
        {"markov_rank": 4, "sample_from_anchor": False, "confidence_head_with_markov": False},
    ),
    "dspark-reduced": (DSPARK, {}, {"markov_rank": 4, "draft_vocab_size": 24}),
    "dflash2": (DFLASH2, SLIDING, SELECTOR | {"sliding_window_non_causal": True}),
}


@torch.no_grad()
def make(folder, kind, backbone, changes):
    torch.manual_seed(0)
    sizes = {
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 8,
    }
    layers = Qwen3Config(
        vocab_size=VOCAB, hidden_size=HIDDEN, intermediate_size=16, **sizes, **backbone
    )
    layers._attn_implementation = "eager"
    settings = {
        "draft_vocab_size": VOCAB,
        "block_size": 5,
        "mask_token_id": 0,
        "aux_hidden_state_layer_ids": [1, 3],
    }
    config_class, model_class = kind
    config = config_class(transformer_layer_config=layers, **settings | changes)
    model = model_class(config).eval()
    for name, parameter in model.named_parameters():
        parameter.normal_(float("norm" in name), 0.3)
    if config.draft_vocab_size < VOCAB:
        kept = torch.randperm(VOCAB)[: config.draft_vocab_size].sort().values
        model.d2t.copy_(kept - torch.arange(len(kept)))

    features = torch.randn(1, LENGTH, 2 * HIDDEN)
    ids = torch.randint(VOCAB, (1, LENGTH))
    mask = (torch.arange(LENGTH) == ANCHOR)[None]
    hidden, logits, _, _, places = model._backbone_forward(
        features, ids, mask, features[..., :HIDDEN], torch.zeros_like(ids), max_anchors=1
    )
    assert places[0] == ANCHOR
    first_row = 0 if config.sample_from_anchor else 1
    hidden = hidden[0, first_row:]
    logits = logits[0, first_row:]
    previous = ids[0, ANCHOR].view(1)
    walked = []
    path = []
    confidence = []
    for row, unary in zip(hidden[:, None], logits[:, None], strict=True):
        if kind is DSPARK:
            bias = model.markov_head.block_bias(
                prev_token_ids=previous[None], hidden_states=row[None]
            )
            head_inputs = [row]
            if config.confidence_head_with_markov:
                head_inputs.append(model.markov_head.prev_embeddings(previous))
            confidence.append(model.confidence_head(torch.cat(head_inputs, -1)).sigmoid())
            walked.append(unary + bias[0])
            previous = walked[-1].argmax(-1)
            if config.draft_vocab_size < VOCAB:
                previous = previous + model.d2t[previous]
        else:
            candidates = unary.topk(config.selector_top_k).indices
            walked.append(
                model.candidate_selector.score_candidates(unary, row, previous, candidates)
            )
            previous = candidates[0, walked[-1].argmax(-1)]
        path.append(previous)

    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(
        json.dumps(config.to_dict(), indent=1, sort_keys=True) + "\n"
    )
    save_file({k: x.clone() for k, x in model.state_dict().items()}, folder / "model.safetensors")
    values = {"features": features[0, :ANCHOR], "anchor": ids[0, ANCHOR], "unary": logits}
    values |= {"walked": torch.cat(walked), "path": torch.cat(path)}
    if confidence:
        values["confidence"] = torch.cat(confidence)
    save_file({k: x.clone() for k, x in values.items()}, folder / "expected.safetensors")


if __name__ == "__main__":
    for name, case in CASES.items():
        make(Path(__file__).parent / name, *case)

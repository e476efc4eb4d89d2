"""Against the authors' package and against speculators, on the same weights."""

import json

import pytest
import torch
from dflash.model import DFlash2DraftModel, DFlashDraftModel, dflash_generate
from safetensors.torch import load_file

from dflash2 import Hooks, Settings, Target, generate, load_drafter, load_target, save_drafter
from dflash2.proposers.interface import as_proposer
from tests import tiny
from tests.conftest import ROOT
from tracing.bundled.assets import asset
from tracing.bundled.gallery import example
from tracing.bundled.published import DEMO_TARGET

SMALL = 12  # with so few tokens, random drafts are often accepted
SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 5}
YARN = {
    "rope_type": "yarn",
    "factor": 8.0,
    "original_max_position_embeddings": 16,
    "rope_theta": 500.0,
}
SHAPES = [
    {"selector_top_k": 4},
    {"selector_top_k": 12, "conv_kernel_size": 3, "conv_group_size": 1, "block_size": 4},
    {"selector_top_k": 2, "conv_kernel_size": 1, "conv_group_size": 32, "block_size": 16},
    {"selector_top_k": 5, "conv_kernel_size": 2, "block_size": 2, "target_layer_ids": [3, 0, 1]},
    {"selector_top_k": 6, **SLIDING},
    {"selector_top_k": 6, **SLIDING, "is_causal": False, "mask_token_id": 0},
    {"selector_top_k": 6, "is_causal": True, "attention_bias": True},
    {"selector_top_k": 6, "rope_parameters": YARN, "max_position_embeddings": 128},
    {
        "selector_top_k": 6,
        "input_embedding_scale": 3.0,
        "output_multiplier": 0.4,
        "final_logit_softcapping": 1.5,
    },
]


def run_both(model, folder, prompt, count):
    """Our commits and lattices; the authors' output, the blocks they verified, and their rows."""
    ours = load_drafter(folder, device="cpu")
    lattices = []
    hooks = Hooks()
    with hooks.attach("draft", lambda draft: lattices.append(as_proposer(ours).lattice(draft))):
        commits = list(
            generate(Target(model), ours, prompt, Settings(max_new_tokens=count), hooks, ())
        )
    kind = DFlash2DraftModel if ours.config.method == "dflash2" else DFlashDraftModel
    theirs, blocks, rows = kind.from_pretrained(folder, dtype=torch.float32).eval(), [], []
    theirs.register_forward_hook(lambda module, inputs, output: rows.append(output[:, 1:]))
    handle = model.register_forward_pre_hook(
        lambda module, inputs: blocks.append(inputs[0][0].tolist())
    )
    output = dflash_generate(theirs, model, torch.tensor([prompt]), count, None)
    handle.remove()
    assert tiny.emitted(commits) == output[0, len(prompt) :].tolist()
    # Each next anchor follows from the accept point, so equal blocks mean equal accept points.
    assert [[commit.anchor, *commit.path] for commit in commits[1:]] == blocks[1:]
    return commits[1:], lattices, theirs, rows


@torch.no_grad()
def assert_same_lattices(model, commits, lattices, theirs, rows):
    selector = getattr(theirs, "candidate_selector", None)
    for commit, lattice, hidden in zip(commits, lattices, rows, strict=True):
        unary, ids = theirs.compute_logits(hidden, model.lm_head)[0].topk(lattice.ids.shape[1] - 1)
        torch.testing.assert_close(lattice.unary[:, :-1], unary, atol=5e-4, rtol=0)
        gaps = unary.diff(dim=-1).abs().amin(-1) > 1e-3  # a closer pair may sort either way
        assert torch.equal(lattice.ids[gaps, :-1], ids[gaps])
        if selector is not None:
            ids, unary = lattice.ids[:, :-1], lattice.unary[:, :-1]
            before = torch.cat([torch.full_like(ids[:1], commit.anchor), ids[:-1]])
            parts = selector.predecessor_codebook(before), selector.hidden_projection(hidden[0])
            transition = torch.einsum("spr,sr,scr->spc", *parts, selector.successor_codebook(ids))
            torch.testing.assert_close(
                lattice.scores, unary[:, None] + transition, atol=5e-4, rtol=0
            )


@pytest.mark.parametrize(
    ("method", "shape"),
    [*(("dflash2", shape) for shape in SHAPES), ("dflash", {}), ("dflash", SLIDING)],
)
def test_lattices_paths_and_accept_points_equal_the_authors(method, shape, tmp_path):
    model = tiny.target("qwen3", SMALL)
    save_drafter(tiny.drafter(method, SMALL, **shape), tmp_path, torch.float32)
    results = run_both(model, tmp_path, [1, 5, 3, 7, 2, 2, 9], 70)
    assert_same_lattices(model, *results)
    assert len({commit.accepted for commit in results[0]}) > 1


def test_reads_what_the_authors_package_saves(tmp_path):
    ours = tiny.drafter()
    save_drafter(ours, tmp_path / "ours", torch.float32)
    theirs = DFlash2DraftModel.from_pretrained(tmp_path / "ours")
    theirs.save_pretrained(tmp_path / "theirs", max_shard_size="40KB")
    assert len(list((tmp_path / "theirs").glob("*.safetensors"))) > 1
    torch.testing.assert_close(
        load_drafter(tmp_path / "theirs", device="cpu").state_dict(), ours.state_dict()
    )


@pytest.mark.parametrize("layers", [1, 2, 5])
def test_default_taps_equal_the_authors(layers, tmp_path):
    shape = {"num_hidden_layers": layers, "layer_types": ["full_attention"] * layers}
    save_drafter(
        tiny.drafter("dflash", **shape, target_layer_ids=[0] * layers, num_target_layers=36),
        tmp_path,
    )
    config = json.loads((tmp_path / "config.json").read_text())
    del config["dflash_config"]["target_layer_ids"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    expected = DFlashDraftModel.from_pretrained(tmp_path).target_layer_ids
    assert list(load_drafter(tmp_path).config.target_layer_ids) == expected


@pytest.mark.slow
@pytest.mark.demo
@pytest.mark.parametrize("method", ["dflash2", "dflash"])
def test_the_authors_package_runs_the_demo_drafters_alike(method):
    model = load_target(DEMO_TARGET, device="cpu").model
    results = run_both(model, asset("drafters", method), example("arithmetic").prompt.token_ids, 24)
    assert_same_lattices(model, *results)
    assert max(commit.accepted for commit in results[0]) >= 3


@pytest.mark.parametrize("case", ["dspark", "dspark-masks", "dspark-reduced", "dflash2"])
@torch.inference_mode()
def test_the_speculators_layout_equals_speculators(case):
    folder = ROOT / "tests" / "golden" / case
    drafter = load_drafter(folder, device="cpu")
    expected = load_file(folder / "expected.safetensors")
    proposer = as_proposer(drafter)
    # No target: these drafters ship their own embedding and head, which must be the ones used.
    session = proposer.start(None, Settings(), None, Hooks())
    session.extend((), expected["features"])
    draft = session.propose(expected["anchor"], proposer.slots(None))
    lattice = proposer.lattice(draft)
    assert drafter.config.target_layer_ids == (0, 2)
    assert torch.equal(draft.path, expected["path"])
    torch.testing.assert_close(draft.walked, expected["walked"], atol=1e-4, rtol=0)
    best = expected["unary"].topk(lattice.ids.shape[1] - 1)
    torch.testing.assert_close(lattice.unary[:, :-1], best.values, atol=1e-4, rtol=0)
    if "confidence" in expected:
        torch.testing.assert_close(lattice.confidence, expected["confidence"], atol=1e-4, rtol=0)
        torch.testing.assert_close(
            lattice.scores[0, 0], expected["walked"][0, best.indices[0]], atol=1e-4, rtol=0
        )

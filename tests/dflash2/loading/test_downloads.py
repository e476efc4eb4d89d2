"""Fetching weights, with the real hub client against a loopback hub."""

import json

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load, save

import tracing
from dflash2 import UserError, load_drafter, load_target
from tests import tiny
from tracing.engines.fetching import fetch, is_fetched
from tracing.engines.interface import silent
from tracing.request.models import Models

INDEX = "model.safetensors.index.json"


def sharded(folder, *names):
    """The folder's files, with its tensors dealt out among shards of these names."""
    files = tiny.files(folder)
    tensors = load(files.pop("model.safetensors"))
    places = {key: names[number % len(names)] for number, key in enumerate(tensors)}
    for name in names:
        shard = {key: tensors[key] for key in tensors if places[key] == name}
        files[name] = save(shard, {"format": "pt"})
    return files | {INDEX: json.dumps({"metadata": {}, "weight_map": places}).encode()}


def test_shards_are_fetched_by_the_index_and_then_work_offline(
    hub, folders, pair, cli, monkeypatch
):
    target = sharded(folders / "target", "layers-0.safetensors", "parts/outside[1].safetensors")
    target["model-unlisted.safetensors"] = target["consolidated.safetensors"] = b"never wanted"
    drafter = sharded(folders / "dflash2", "a.safetensors", "b.safetensors")
    asked = hub({"own/target": target, "own/drafter": drafter})
    assert "is ready" in cli("fetch", "--target", "own/target", "--drafter", "own/drafter")
    assert not [path for path in asked if "unlisted" in path or "consolidated" in path]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fetched = tracing.record("Hello", **pair | {"target": "own/target", "drafter": "own/drafter"})
    local = tracing.record("Hello", **pair)
    for load_model, name in ((load_drafter, "drafter"), (lambda x: load_target(x).model, "target")):
        weights = (load_model(source).state_dict() for source in (f"own/{name}", pair[name]))
        torch.testing.assert_close(*weights, rtol=0, atol=0)
    # Weights are mapped from their files, and a product's last bit depends on their alignment.
    for a, b in zip(fetched.steps, local.steps, strict=True):
        np.testing.assert_allclose(np.vstack(a.scores), np.vstack(b.scores), atol=0.0011, rtol=0)
    assert (fetched.output, fetched.run.target.revision) == (local.output, "c" * 40)


def test_the_python_loaders_follow_the_index_too(hub, folders):
    names = ("target", "dflash")
    hub({f"own/{name}": sharded(folders / name, "x.safetensors") for name in names})
    target = load_target("own/target", device="cpu")
    assert target.model.lm_head.weight.equal(tiny.target().lm_head.weight)
    assert load_drafter("own/dflash", device="cpu").fc.weight.equal(
        tiny.drafter("dflash").fc.weight
    )


def test_fetch_never_reports_a_partial_model_as_ready(hub, folders, cli):
    def error(name):
        return cli("fetch", "--target", name, "--drafter", "none", status=2)

    partial = sharded(folders / "target", "a.safetensors", "b.safetensors")
    del partial["b.safetensors"]
    bare = {name: data for name, data in partial.items() if "safetensors" not in name}
    hub({"own/partial": partial, "own/bare": bare})
    assert "lacks b.safetensors, which its index lists" in error("own/partial")
    assert not is_fetched(Models(target="own/partial"))
    assert "has no safetensors weights" in error("own/bare")


def test_an_index_left_beside_one_whole_file_is_harmless(hub, folders):
    stale = json.dumps({"weight_map": {"lm_head.weight": "gone.safetensors"}}).encode()
    hub({"own/target": tiny.files(folders / "target") | {INDEX: stale}})
    target = load_target("own/target", device="cpu")
    assert target.model.lm_head.weight.equal(tiny.target().lm_head.weight)


def test_an_index_may_not_point_outside_its_folder(tmp_path):
    tiny.saved(tiny.target(), tmp_path)
    (tmp_path / INDEX).write_text('{"weight_map": {"lm_head.weight": "../other.safetensors"}}')
    with pytest.raises(UserError, match="outside the model's folder"):
        load_target(tmp_path)


def test_fetch_takes_what_only_vllm_can_run_and_says_so(hub, folders):
    drafter = tiny.files(folders / "dflash") | {"mask_embedding.pt": b"for vLLM"}
    hub({"own/target": tiny.files(folders / "target"), "own/drafter": drafter})
    warnings = []
    fetched = fetch(Models(target="own/target", drafter="own/drafter"), silent, warnings.append)
    assert (fetched[1][1] / "mask_embedding.pt").exists()
    assert "could not run these models here" in warnings[0] and "mask_embedding.pt" in warnings[0]

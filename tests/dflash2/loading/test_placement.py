"""Where the published pair goes on made-up GPUs, and real runs with parts offloaded."""

import json
from collections import Counter
from itertools import pairwise

import pytest
import torch
from accelerate.utils import check_device_map
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.accelerate import compute_module_sizes, infer_auto_device_map

import tracing
from dflash2 import UserError
from dflash2.loading import placement
from dflash2.loading.target_loader import TargetLoader
from tests import tiny
from tracing.engines.interface import silent
from tracing.engines.model_cache import MODELS
from tracing.engines.planning import plan_loading
from tracing.request.models import Models
from tracing.request.options import resolve

DRAFTER_BYTES = 2 * 1_924_404_480


@pytest.fixture
def whole_plan(published, tmp_path):
    for role, name in (("target", "Qwen3.8-27B"), ("drafter", "Qwen3.8-27B-DFlash2")):
        (tmp_path / role).mkdir()
        (tmp_path / role / "config.json").write_text(json.dumps(published(name)))
    names = {role: str(tmp_path / role) for role in ("target", "drafter")}
    return lambda **changes: plan_loading(Models(**names | changes), silent)[1]


@pytest.fixture
def plan(whole_plan):
    return lambda **changes: whole_plan(**changes).placement


@pytest.fixture
def model(plan, tmp_path):
    config = AutoConfig.from_pretrained(tmp_path / "target")
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def loads(model, device_map):
    """Bytes by device, by Transformers' own count."""
    sizes, by_device = compute_module_sizes(model, only_modules=False)[0], Counter()
    for name, device in device_map.items():
        by_device[device] += sizes[name]
    return by_device


def test_one_gpu_is_used_if_it_is_enough(gpus, plan):
    gpus(79, 79)
    assert plan() == {"device_map": {"": torch.device("cuda")}}
    assert plan(device="cuda:1") == {"device_map": {"": torch.device("cuda:1")}}
    gpus(10, 79)
    assert set(plan()["device_map"].values()) == {1}


@pytest.mark.parametrize("sizes", [(48, 24), (24, 48), (24, 24, 16), (48, 48), (16, 16, 16, 16)])
def test_gpus_are_filled_by_their_free_memory_with_room_for_the_drafter(
    sizes, gpus, whole_plan, model
):
    free = gpus(*sizes)
    planned = whole_plan()
    places = planned.placement["device_map"]
    check_device_map(model, places)
    used = loads(model, places)
    assert sum(used.values()) == pytest.approx(53.8e9, rel=1e-3)
    needs = planned.needs
    if needs.embedding_on_cpu:  # it leaves before the drafter comes
        used[places["model.embed_tokens"]] -= model.get_input_embeddings().weight.nbytes
    used[places["lm_head"]] += DRAFTER_BYTES + needs.drafter_cache
    for gpu in used:
        used[gpu] += needs.one_pass
    along = [places[f"model.layers.{i}"] for i in range(64)]
    for gpu in along:
        used[gpu] += (needs.target_cache + needs.rollback) / 64
    shares = [used[index] / size for index, size in enumerate(free)]
    assert max(shares) <= 1 / placement.HEADROOM and max(shares) - min(shares) < 0.12
    assert sum(a != b for a, b in pairwise(along)) == len(sizes) - 1


def test_a_needless_gpu_is_left_alone_and_the_users_caps_count(gpus, plan):
    gpus(8, 48, 48)
    assert set(plan()["device_map"].values()) == {1, 2}
    gpus(79, 79)
    capped = plan(engine_args={"max_memory": {"0": "20GiB"}})
    assert set(capped["device_map"].values()) == {1}


def test_too_little_memory_is_refused_with_the_figures(gpus, plan):
    gpus(24, 24)
    with pytest.raises(UserError, match=r"55\.1 GB are weights.*cuda has 25\.8 \+ 25\.8 GB free"):
        plan()
    with pytest.raises(UserError, match=r"58\.9 GB are weights"):
        plan(drafter_dtype="float32")
    gpus(48, 48)
    with pytest.raises(UserError, match=r"cuda has 51\.5 GB free"):
        plan(device="cuda:0")


def test_device_map_auto_offloads_only_what_does_not_fit(gpus, plan, whole_plan, model):
    auto = {"engine_args": {"device_map": "auto"}}
    gpus(48, 24)
    assert plan(**auto) == plan()
    free = gpus(32, 16)
    placement = plan(**auto)
    assert placement["device_map"] == "sequential"
    places = infer_auto_device_map(model, placement["max_memory"], model._no_split_modules)
    used = loads(model, places)
    for gpu in (0, 1):
        used[gpu] += whole_plan(**auto).needs.one_pass
    assert used[0] + DRAFTER_BYTES < free[0] and 0.85 * free[1] < used[1] < free[1]


def test_the_drafter_goes_beside_the_head_or_where_it_fits(gpus):
    devices = [torch.device("cuda", index) for index in range(3)]
    gpus(9, 2, 5)
    chosen = [placement.drafter_device(head, set(devices), DRAFTER_BYTES) for head in devices]
    assert [device.index for device in chosen] == [0, 0, 2]


def test_a_tied_embedding_stays_with_its_head(tmp_path):
    tiny.saved(tiny.target(tie_word_embeddings=True), tmp_path)
    size = TargetLoader(tmp_path, torch.device("cpu"), torch.float32).footprint
    places = placement.spread(size, 0, dict.fromkeys((0, 1), int(0.7 * size.total)))
    assert places["lm_head"] == places["model.embed_tokens"] != places["model.layers.0"]


@pytest.mark.parametrize("kind", ["llama", "wrapped-hybrid", "muse", "gpt2"])
def test_transformers_takes_the_planned_map_of_each_class(kind, tmp_path):
    model = tiny.target(kind)
    ids = torch.tensor([[1, 2, 3]])
    loader = TargetLoader(tiny.saved(model, tmp_path), torch.device("cpu"), torch.float32)
    room = dict.fromkeys((0, 1), int(0.75 * loader.footprint.total))
    planned = placement.spread(loader.footprint, 0, room)
    places = {name: ("disk", "cpu")[index] for name, index in planned.items()}
    assert set(places.values()) == {"disk", "cpu"}
    loaded = loader.load(device_map=places, offload_folder=tmp_path / "offload")
    torch.testing.assert_close(loaded.model(ids).logits, model(ids).logits)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("offloaded", [["lm_head"], ["model.embed_tokens"], ["lm_head", "model"]])
def test_an_offloaded_head_or_embedding_gives_the_same_trace(offloaded, tied, pair, tmp_path):
    folder = tiny.saved(tiny.target("hybrid", tie_word_embeddings=tied), tmp_path / "target")
    parts = ("lm_head", "model.embed_tokens", "model.layers", "model.norm", "model.rotary_emb")
    places = {name: "disk" if name.startswith(tuple(offloaded)) else "cpu" for name in parts}
    if tied and len(offloaded) == 1:
        places |= {"lm_head": "disk", "model.embed_tokens": "disk"}
    arguments = {"device_map": places, "offload_folder": str(tmp_path / "offload")}
    options = pair | {"target": folder, "temperature": 1.0}
    offloading = tracing.record("Hello", **options, engine_args=arguments)
    whole = tracing.record("Hello", **options)
    assert (offloading.output, offloading.run.device) == (whole.output, "cpu")
    assert tracing.compare(whole, offloading).largest_logit_gap <= 0.002


def test_the_target_is_placed_again_if_a_new_drafter_has_no_room(pair, monkeypatch):
    def target(**changes):
        with MODELS.engine(resolve(pair | changes)) as engine:
            return engine.target

    alone = target(drafter="none")
    assert target() is alone
    target(drafter="none")
    monkeypatch.setattr("tracing.engines.pytorch.free_bytes", lambda device: 1000)
    assert target() is not alone

"""`train` plans its memory before it fetches any weights, and keeps to what it has begun with."""

import json
import re
import weakref

import pytest
import torch

import tracing
from dflash2 import load_drafter
from dflash2.loading import placement
from dflash2.loading.target_loader import TargetLoader
from dflash2.training import answers, trainer
from tests import tiny
from tracing.request.options import resolve

PROMPTS = [f"Count to {n:03}" for n in range(128)]
# In bytes, for the tiny target: what each has room for.
PLENTY = 10**9
SMALL_BATCHES = 7_000_000


@pytest.fixture
def train(cli, folders, tmp_path, monkeypatch):
    """Trains with so many bytes free. `train.batches` are the sizes that were answered at once."""
    (tmp_path / "prompts.txt").write_text("\n".join(PROMPTS))
    words = ["train", "--target", folders / "target", "--device", "cpu", "--dtype", "float32"]
    words += ["--prompts", tmp_path / "prompts.txt", "--max-new-tokens", 4, "--anchors", 1]
    answer_batch = answers._answer_batch

    def counted(target, prompts, *more):
        run.batches.append(len(prompts))
        return answer_batch(target, prompts, *more)

    def run(name, *more, free=PLENTY, steps=2, status=0):
        run.batches = []
        monkeypatch.setattr(placement, "free_bytes", lambda device: free)
        printed = cli(*words, "--steps", steps, "--out", tmp_path / name, *more, status=status)
        return " ".join(printed.split())

    monkeypatch.setattr(answers, "_answer_batch", counted)
    return run


def answer_files(out):
    return sorted(path.name for path in (out / "work" / "answers").glob("*.safetensors"))


def summary_in(out):
    return json.loads((out / "training.json").read_text())


def run_out_of_memory(*arguments):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.slow
def test_a_batch_is_chosen_to_fit_and_changes_nothing_that_is_learnt(train, tmp_path):
    assert "answers prompts up to 128 at a time" in train("roomy")
    assert train.batches == [128]
    printed = train("tight", free=SMALL_BATCHES)
    size = train.batches[0]
    assert 1 < size < 128 and sum(train.batches) == 128
    assert f"answers prompts {size} at a time (fewer than usual, to fit)" in printed
    assert summary_in(tmp_path / "tight")["memory_plan"]["largest_batch"] == size
    assert answer_files(tmp_path / "tight") == answer_files(tmp_path / "roomy")
    weights = [load_drafter(tmp_path / name).state_dict() for name in ("roomy", "tight")]
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0.01)


def test_a_given_batch_is_refused_with_the_largest_that_fits(train, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(TargetLoader, "load", lambda *_, **__: pytest.fail("weights were read"))
        error = train("out", "--batch-size", 128, free=SMALL_BATCHES, status=2)
        size = int(re.search(r"--batch-size (\d+) would fit", error)[1])
        train("out", "--batch-size", size + 1, free=SMALL_BATCHES, status=2)
    train("out", "--batch-size", size, free=SMALL_BATCHES)
    assert max(train.batches) == size


def test_when_nothing_fits_no_weights_are_downloaded(cli, hub, folders, prompts, tmp_path):
    target, drafter = (tiny.files(folders / name) for name in ("target", "dflash2"))
    asked = hub({"owner/target": target, "owner/drafter": drafter})
    models = ("--target", "owner/target", "--init", "owner/drafter", "--device", "cpu")
    cap = ("--engine-arg", 'max_memory={"cpu": 100000}')
    error = cli("train", *models, *cap, "--prompts", prompts, "--out", tmp_path / "out", status=2)
    assert "of main memory, where 0.0001 GB are free. Its weights take" in error
    assert any("config.json" in str(request) for request in asked)
    assert not any("safetensors" in str(request) for request in asked)


@pytest.mark.slow
def test_a_run_goes_on_whatever_is_free_and_whatever_batch_is_given(train, tmp_path):
    train("out", "--batch-size", 50)
    files = answer_files(tmp_path / "out")
    assert "after 3 steps" in train("out", steps=3, free=SMALL_BATCHES)
    assert "after 4 steps" in train("out", "--batch-size", 128, steps=4, free=SMALL_BATCHES)
    assert train.batches == [] and answer_files(tmp_path / "out") == files


@pytest.mark.slow
def test_a_releases_folder_still_goes_on_after_a_run_with_a_wrong_batch(train, tmp_path):
    train("out", "--batch-size", 50)
    (tmp_path / "out" / "work" / "plan.json").unlink()
    assert "other prompts or settings" in train("out", steps=3, status=2)
    assert "after 3 steps" in train("out", "--batch-size", 50, steps=3)


@pytest.mark.slow
def test_smaller_passes_and_files_are_told_and_kept(train, cli, tmp_path):
    (tmp_path / "prompts.txt").write_text("\n".join(prompt * 40 for prompt in PROMPTS))
    train("out", "--anchors", 4, free=9_000_000, steps=1)
    plan = summary_in(tmp_path / "out")["memory_plan"]
    assert plan["answers_per_pass"] < 4 and plan["prompts_per_file"] < 128
    assert f"reads its answers {plan['answers_per_pass']} at a time, not 4" in cli.notices
    assert f"holds {plan['prompts_per_file']} prompts, not 128" in cli.notices
    train("out", "--anchors", 4, steps=2)
    assert train.batches == []
    assert (
        summary_in(tmp_path / "out")["memory_plan"]["answers_per_pass"] == plan["answers_per_pass"]
    )


@pytest.mark.slow
def test_the_target_writes_the_same_prompts_in_smaller_batches(train, tmp_path):
    written = []
    for name, more in (("whole", ()), ("parts", ("--batch-size", 50))):
        train(name, "--self-prompts", 100, *more)
        (path,) = (tmp_path / name / "work" / "answers").glob("prompts-*.json")
        written.append(path.read_text())
    assert train.batches[:3] == [50, 50, 28] and written[0] == written[1]


@pytest.mark.slow
def test_the_targets_layers_are_freed_before_the_drafter_trains(train, monkeypatch):
    load = TargetLoader.load
    step = trainer.Trainer._step
    layer_weights = []
    alive = []

    def noting(self, **placement):
        target = load(self, **placement)
        layer_weights.extend(map(weakref.ref, target.model.model.layers.parameters()))
        return target

    def checking(self):
        alive.append(sum(weight() is not None for weight in layer_weights))
        return step(self)

    monkeypatch.setattr(TargetLoader, "load", noting)
    monkeypatch.setattr(trainer.Trainer, "_step", checking)
    train("out")
    assert layer_weights and alive == [0, 0]


@pytest.mark.slow
def test_memory_that_runs_out_names_trains_own_options(train, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(answers, "_pick_next", run_out_of_memory)
        assert "Run it again with --batch-size 64." in train("out", status=2)
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "batch_loss", run_out_of_memory)
        error = train("out", "--batch-size", 64, status=2)
    assert f"fewer --anchors and the same answers: --answers {tmp_path}/out/work/answers." in error
    assert train.batches == [64, 64]
    train("out")
    assert train.batches == []


@pytest.mark.slow
def test_a_users_own_device_map_is_planned_once_it_has_loaded(train):
    printed = train("out", "--engine-arg", "device_map=cpu", free=SMALL_BATCHES)
    assert "fewer than usual, to fit" in printed and max(train.batches) < 128
    assert printed.endswith("and --engine-arg device_map=cpu.")


@pytest.mark.slow
def test_a_quantised_target_is_recorded_and_never_mixed_with_another(train, cli, tmp_path):
    pytest.importorskip("bitsandbytes")
    out = tmp_path / "out"
    assert train("out", "--quantize", "4bit").endswith(f"--drafter {out} and --quantize 4bit.")
    assert summary_in(out)["quantization"] == "bitsandbytes nf4"
    for other in ((), ("--quantize", "8bit")):
        assert "Go on with --quantize 4bit" in train("out", *other, steps=3, status=2)
        assert train.batches == []
    assert "after 3 steps" in train("out", "--quantize", "4bit", steps=3)

    train("plain", "--answers", out / "work" / "answers")
    assert train.batches == [128] and len(answer_files(out)) == 2
    assert "Go on with --quantize none" in train("plain", "--quantize", "4bit", status=2)

    trace = tracing.record("Hello", drafter=out, device="cpu", max_new_tokens=4)
    assert trace.run.target.quantization_format == "nf4"
    for choice in ({"quantize": "none"}, {"target": "owner/other"}, {"engine": "vllm"}):
        assert resolve({"drafter": out, **choice}).models.quantize == "none"


@pytest.mark.slow
def test_a_quantisation_by_an_engine_argument_counts_too(train, tmp_path):
    pytest.importorskip("bitsandbytes")
    train("out", "--engine-arg", 'quantization_config={"load_in_4bit": true}')
    assert summary_in(tmp_path / "out")["quantization"] == "bitsandbytes fp4"
    error = train("out", "--quantize", "4bit", status=2)
    assert """--engine-arg 'quantization_config={"load_in_4bit":true}'""" in error

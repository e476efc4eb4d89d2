"""The plans that docs/training.md gives for the published pair. Its folders hold no weights."""

import json
from types import SimpleNamespace

import pytest
import torch

from dflash2.loading.layouts import write_config
from tests import tiny
from tracing.features.selftest import shapes

pytestmark = pytest.mark.slow
NO_WEIGHTS = "has no safetensors weights"  # the error that follows a plan that fits


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    target, drafter = shapes.with_depth(64)
    target.save_pretrained(root / "target")
    tiny.tokenizer().save_pretrained(root / "target")
    (root / "drafter").mkdir()
    (root / "drafter" / "config.json").write_text(json.dumps(write_config(drafter)))
    return root


@pytest.fixture
def plan(published, tmp_path, monkeypatch, capfd):
    """Gives all that `train` prints on GPUs of so many GiB, for prompts of so many tokens."""
    from tracing.cli.main import main

    def run(gpus, *more, tokens=128, count=128):
        free = [int((size - 0.5) * 2**30) for size in gpus]  # the CUDA context takes the rest
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (free[index], 0))
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=64 * 2**30))
        prompts = tmp_path / "prompts.txt"
        prompts.write_text("\n".join(f"{n:03}".ljust(tokens - 8, "x") for n in range(count)))
        words = ["train", "--target", published / "target", "--prompts", prompts, *more]
        with pytest.raises(SystemExit):
            main([*map(str, words), "--out", str(tmp_path / "out")])
        return " ".join("".join(capfd.readouterr()).split())

    return run


FOUR_BITS = ("--quantize", "4bit")


@pytest.mark.parametrize(
    ("gpus", "more", "batch"),
    [
        ([24], FOUR_BITS, "26"),
        ([48], FOUR_BITS, "up to 128"),
        ([80], (), "64"),
        ([48, 48], (), "up to 128"),
    ],
)
def test_a_new_drafter_fits(gpus, more, batch, plan):
    if more:
        pytest.importorskip("bitsandbytes")
    printed = plan(gpus, *more)
    assert f"answers prompts {batch} at a time" in printed
    assert "trains on answers 4 at a time, using 15.1 GB on cuda:0" in printed
    assert NO_WEIGHTS in printed


def test_the_published_drafter_trains_on_the_one_gpu_that_has_room(plan, published):
    printed = plan([32, 48], "--init", published / "drafter")
    assert "trains on answers 4 at a time, using 37.8 GB on cuda:1" in printed


def test_a_drafter_that_fits_no_gpu_is_refused_without_advice_to_quantise(plan, published):
    printed = plan([24, 24], "--init", published / "drafter")
    assert "needs at least 33.9 GB on cuda:0, where 25.2 GB are free" in printed
    assert "weights take 7.7 GB, its gradients 7.7 and the optimisers' state 8.5" in printed
    assert "--quantize" not in printed and NO_WEIGHTS not in printed


def test_a_target_that_does_not_fit_is_refused_with_the_command_that_would(plan):
    printed = plan([24])
    assert printed.endswith("out --quantize 4bit") and NO_WEIGHTS not in printed


def test_the_old_batch_is_refused_on_80_gb(plan):
    printed = plan([80], "--batch-size", 128)
    assert "Answering 128 prompts at once needs 86.4 GB" in printed
    assert "--batch-size 123 would fit" in printed


def test_a_text_too_long_for_the_first_gpu_spreads_the_target(plan):
    more = ("--set", "num_hidden_layers=1", "--set", 'layer_types=["full_attention"]')
    printed = plan([55.5, 55.5], *more, tokens=40_000, count=2)
    answering = printed.partition("The drafter trains")[0]
    assert "on cuda:0" in answering and "on cuda:1" in answering

"""`inside` and `--ablate`, from the command line and from Python."""

import numpy as np
import pytest

import tracing
from tests.conftest import words_for
from tracing.bundled.gallery import example


@pytest.fixture
def run(pair, tmp_path):
    return tracing.record("one two", **pair).save(tmp_path / "run.json")


def test_insides_are_saved_only_when_asked_and_open_again(run, cli, tmp_path):
    assert "attention on the block" in cli("inside", run, "--step", 1)
    assert not any(step.inside for step in tracing.load(run).steps)
    cli("inside", run, "--step", 1, "--step", 3, "--out", tmp_path / "seen.json")
    assert not cli.notices
    steps = tracing.load(tmp_path / "seen.json").steps
    assert [index for index, step in enumerate(steps) if step.inside] == [1, 3]
    best = [prediction.ids for prediction in steps[3].inside.predictions[-1]]
    assert best == [row[:3] for row in steps[3].candidates]
    assert tracing.steps(tmp_path / "seen.json").equals(tracing.steps(run))


def test_insides_of_another_run_are_refused_or_flagged(run, cli, folders, pair, tmp_path):
    assert "another run's" in cli(
        "inside", run, "--step", 0, "--drafter", folders / "dflash", status=2
    )
    assert "Nothing was drafted in step 99" in cli("inside", run, "--step", 99, status=2)
    changed = tracing.load(run)
    changed.steps[0].unary[0][0] += 2
    cli("inside", changed.save(tmp_path / "changed.json"), "--step", 0)
    assert "this is not that run" in cli.notices
    with pytest.raises(tracing.UserError, match="Only a DFlash2"):
        tracing.inside(tracing.record("one", **pair | {"drafter": "ngram"}))
    with_insides = tracing.inside(run, [0])
    with_insides.steps[0].inside.attention[1].pop()
    with pytest.raises(tracing.UserError, match="inside does not have 7 slots"):
        tracing.load(with_insides.save(tmp_path / "damaged.json"))


@pytest.mark.parametrize("part", ["convolution", "layer:2"])
def test_an_ablation_is_recorded_and_leaves_the_next_run_whole(part, run, cli, pair, tmp_path):
    def paths(trace):
        return [step.path for step in trace.steps]

    assert "ablation" in cli("replay", run, "--ablate", part, "--out", tmp_path / "off.json")
    source = tracing.load(run)
    ablated = tracing.load(tmp_path / "off.json")
    assert ablated.run.ablation == part and paths(ablated) != paths(source)
    assert paths(tracing.replay(run)) == paths(source)
    real = tracing.record("one two", **pair, ablate=part)
    assert real.output == source.output and paths(tracing.replay(real)) == paths(real)
    assert "switched off on purpose" in tracing.doctor(real).attrs["verdict"]["text"]
    exact = tracing.whatif(real, exact=True)["policies"]
    assert exact.steps[0] == len(real.steps)


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"ablate": "layer:1"}, "layer 1. Choose layer:0 or layer:2"),
        ({"ablate": "selector"}, "convolution or layer:N"),
        ({"ablate": "convolution", "drafter": "ngram"}, "Only a DFlash2"),
        ({"ablate": "convolution", "engine": "vllm"}, "needs the transformers engine"),
    ],
)
def test_what_cannot_be_ablated_is_refused(changes, refusal, pair, cli, tmp_path):
    words = words_for(pair | changes | {"out": tmp_path / "t.json"})
    assert refusal in cli("trace", "--prompt", "one", *words, status=2)


@pytest.mark.slow
@pytest.mark.demo
def test_the_bundled_insides_are_the_demo_pairs():
    bundled = example("arithmetic")
    again = tracing.inside(bundled, [4]).steps[4].inside
    assert again.logit_gap < 0.01
    for recomputed, saved in zip(again.attention, bundled.steps[4].inside.attention, strict=True):
        assert np.allclose(recomputed, saved, atol=0.002)

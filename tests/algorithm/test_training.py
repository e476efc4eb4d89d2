import json

import pytest
import torch

import tracing
from dflash2 import Settings, Target, generate, load_drafter
from dflash2.training import pipeline, trainer
from dflash2.training.answers import generate_answers
from dflash2.training.batches import make_batch
from dflash2.training.loss import greedy_steps
from tests import tiny

PROMPTS = [f"Count to {n} {'!' * n}" for n in range(12)]


@pytest.fixture
def train(cli, folders, tmp_path):
    (tmp_path / "prompts.txt").write_text("\n".join(PROMPTS))
    data = ["--prompts", tmp_path / "prompts.txt", "--max-new-tokens", 16, "--batch-size", 5]
    common = ["--target", folders / "target", "--device", "cpu", "--dtype", "float32", *data]
    return lambda name, *more, **how: cli("train", *common, "--out", tmp_path / name, *more, **how)


def test_batched_answers_equal_generate():
    model, prompts = tiny.target(), [[1, 2, 3], [9], [4, 5, 6, 7, 8], [7, 7]]
    model.generation_config.eos_token_id = tiny.reference(model, prompts[1], 4)[-1]
    for prompt, answer in zip(
        prompts, generate_answers(Target(model), prompts, [0], 10), strict=True
    ):
        assert answer.tokens.tolist() == prompt + tiny.reference(model, prompt, 10)


@pytest.mark.parametrize("method", ["dflash2", "dflash", "dspark"])
def test_held_out_acceptance_equals_a_real_run(method):
    target, drafter = (
        Target(tiny.target(vocab=8)),
        tiny.drafter(method, 8, seed=2, selector_top_k=4),
    )
    (answer,) = generate_answers(target, [[1, 2, 3]], [0, 2], 60)
    answer.features = target.forward(answer.tokens[None], None, [0, 2], 1)[1][0]  # not rounded
    commits = list(generate(target, drafter, [1, 2, 3], Settings(max_new_tokens=70)))
    steps = sum(commit.position < 62 for commit in commits[1:])
    assert steps < 59
    assert greedy_steps(target, drafter, make_batch([answer], None, 7, None)) == (59, steps)


@pytest.mark.parametrize("method", ["dflash2", "dflash", "dspark"])
def test_one_command_trains_a_drafter_that_drafts(method, train, pair, tmp_path):
    assert "Held-out acceptance" in train(
        "out", "--method", method, "--steps", 60, "--learning-rate", 0.02
    )
    options = pair | {"drafter": tmp_path / "out", "max_new_tokens": 16}
    traces = [tracing.record(prompt, **options) for prompt in PROMPTS[:4]]
    assert traces[0].run.method == method
    assert tracing.summarize(traces).acceptance_length > 1.3  # an untrained one gives 1.0
    assert json.loads((tmp_path / "out" / "training.json").read_text())["steps"] == 60


def test_a_killed_run_ends_with_the_same_weights(train, tmp_path, monkeypatch):
    train("whole", "--steps", 8)
    step = trainer.Trainer._step

    def dying(self):
        if self.progress.step == 5:
            raise KeyboardInterrupt
        return step(self)

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_SAVE_SECONDS", 0)
        patch.setattr(trainer.Trainer, "_step", dying)
        train("killed", "--steps", 8, status=130)
    assert "other prompts or settings" in train("killed", "--steps", 8, "--seed", 3, status=2)
    train("killed", "--steps", 8)
    weights = [load_drafter(tmp_path / name).state_dict() for name in ("whole", "killed")]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_training_never_overwrites_a_model(train, cli, folders):
    error = cli("train", "--self-prompts", 4, "--out", folders / "dflash2", status=2)
    assert "already holds a model" in error

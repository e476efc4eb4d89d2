"""What training uses, what it keeps between runs, and what it leaves behind in the process."""

import shutil

import pytest
import torch

from dflash2.training import trainer
from dflash2.training.answer_store import AnswerStore
from dflash2.training.held_out import Split
from tests import tiny


@pytest.fixture
def train(cli, folders, tmp_path):
    """Trains for a step on twenty answers to four prompts, with a target that a test may change."""
    shutil.copytree(folders / "target", tmp_path / "target")
    (tmp_path / "prompts.txt").write_text("one\ntwo\nthree\nfour\n" * 5)
    words = ["train", "--target", tmp_path / "target", "--prompts", tmp_path / "prompts.txt"]
    words += ["--device", "cpu", "--dtype", "float32", "--max-new-tokens", 4]
    words += ["--steps", 1, "--out", tmp_path / "out"]
    return lambda status=0: cli(*words, status=status)


def test_every_answer_is_trained_on_when_none_is_held_out(train, tmp_path):
    train()
    store = AnswerStore(list((tmp_path / "out" / "work" / "answers").glob("*.safetensors")))
    split = Split.of(store)
    assert split.held_out == []
    assert sorted(split.training) == list(range(20))


def test_an_interruption_leaves_denormal_numbers_as_they_were(train, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(trainer.Trainer, "_step", interrupt)
    train(status=130)
    assert torch.tensor(1e-30) * 1e-10 > 0


def test_answers_of_a_replaced_target_are_not_trained_on(train, cli, tmp_path):
    train()
    tiny.target(seed=5).save_pretrained(tmp_path / "target")
    assert "have changed since it wrote the answers" in train(status=2)

    (record,) = (tmp_path / "out" / "work" / "answers").glob("target-*")
    record.unlink()  # as in a released folder
    train()
    assert "does not record the target's weights" in cli.notices

import json
import resource
import subprocess
import sys

import pytest
import torch
import transformers

import tracing
from dflash2 import Settings, Target, generate, load_drafter, save_drafter
from dflash2.model.drafter import Drafter
from dflash2.training import pipeline, trainer
from dflash2.training.answer_store import AnswerStore
from dflash2.training.answers import COLUMN_MULTIPLE, generate_answers, prompt_passes, read_answer
from dflash2.training.batches import make_batch
from dflash2.training.held_out import Split
from dflash2.training.loss import greedy_steps
from dflash2.training.target_ends import TargetEnds
from tests import tiny
from tests.conftest import json_lines, slow_but
from tracing.features.selftest.shapes import with_long_memory
from tracing.runs.folder import locked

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


@pytest.mark.parametrize("kind", slow_but("hybrid", ["hybrid", "llama", "sliding", "gpt2"]))
def test_long_prompts_are_read_in_chunks_and_answered_as_generate_does(kind):
    model = tiny.target(kind)
    if kind == "hybrid":
        with_long_memory(model)
    # The short prompts are all padding in the first passes, and the last pass has one column.
    columns = COLUMN_MULTIPLE
    lengths = [2 * columns + 1, columns + 1, columns, 1] * 4
    prompts = [torch.randint(256, (length,)).tolist() for length in lengths]
    widths = []
    model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: widths.append(ids[0].shape[1])
    )
    answers = generate_answers(Target(model), prompts, [0, 2], 6)
    assert widths[:3] == [columns, columns, 1]
    for prompt, answer in zip(prompts[:4], answers, strict=False):
        assert answer.tokens.tolist() == prompt + tiny.reference(model, prompt, 6)
        _, whole = Target(model).forward(answer.tokens[None, :-1], None, [0, 2], 1)
        torch.testing.assert_close(answer.features.float(), whole[0], atol=1e-2, rtol=1e-2)


def test_a_target_that_cannot_go_on_from_its_state_reads_a_batch_in_one_pass():
    assert prompt_passes(transformers.JambaConfig(), 128, 200) == [range(200)]
    assert len(prompt_passes(transformers.LlamaConfig(), 128, 200)) == 4


@pytest.mark.parametrize("bias", [False, True])
def test_a_targets_ends_embed_and_score_as_it_does(bias):
    model = tiny.target()
    if bias:
        model.lm_head.bias = torch.nn.Parameter(torch.randn(tiny.VOCAB), requires_grad=False)
    whole = Target(model)
    ends = TargetEnds(whole, with_head=True).beside(torch.device("cpu"))
    ids = torch.tensor([3, 200])
    assert torch.equal(ends.head(ends.embed(ids)), whole.head(whole.embed(ids)))


@pytest.mark.parametrize("seeds", [None, range(5)])
def test_the_size_of_a_batch_changes_no_answer(seeds):
    target = Target(tiny.target(eos_token_id=list(range(0, 272, 9))))
    prompts = [[1, 2, 3], [9], [4, 5, 6, 7, 8], [7, 7], [7, 7]]
    whole, in_twos = (
        [
            answer.tokens.tolist()
            for answer in generate_answers(target, prompts, [0], 9, size, seeds)
        ]
        for size in (None, 2)
    )
    assert whole == in_twos
    assert (whole[3] == whole[4]) == (seeds is None)


@pytest.mark.parametrize("method", ["dflash2", "dflash", "dspark"])
def test_held_out_acceptance_equals_a_real_run(method):
    target = Target(tiny.target(vocab=8))
    drafter = tiny.drafter(method, 8, seed=2, selector_top_k=4)
    (answer,) = generate_answers(target, [[1, 2, 3]], [0, 2], 60)
    answer.features = target.forward(answer.tokens[None], None, [0, 2], 1)[1][0]  # not rounded
    commits = list(generate(target, drafter, [1, 2, 3], Settings(max_new_tokens=70)))
    steps = sum(commit.position < 62 for commit in commits[1:])
    assert steps < 59
    assert greedy_steps(target, drafter, make_batch([answer], None, 7, None)) == (59, steps)


@pytest.mark.parametrize("method", slow_but("dflash2", ["dflash2", "dflash", "dspark"]))
def test_one_command_trains_a_drafter_that_drafts(method, train, pair, tmp_path):
    assert "Tokens a step on held-out answers" in train(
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


PUBLISHED_LIKE = {
    "num_hidden_layers": 5,
    "layer_types": ["sliding_attention"] * 4 + ["full_attention"],
    "sliding_window": 9,
    "target_layer_ids": [-1, 0, 1, 2, 3],
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e7},
    "mask_token_id": 260,
    "block_size": 5,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "shape", "own_parts"),
    [
        ("dflash2", PUBLISHED_LIKE, False),
        ("dflash", {"output_multiplier": 0.5, "final_logit_softcapping": 9.0}, True),
        ("dspark", {"draft_vocab_size": 200, "layout": "speculators"}, True),
    ],
)
def test_init_takes_the_whole_architecture(method, shape, own_parts, train, cli, tmp_path):
    torch.manual_seed(0)
    start = Drafter(tiny.drafter(method, **shape).config, own_parts, own_parts)
    if start.d2t is not None:
        start.d2t += 30
    save_drafter(start, tmp_path / "start")
    train("out", "--init", tmp_path / "start", "--steps", 30, "--learning-rate", 0.02)
    assert "differ from" not in cli.notices
    before, after = (load_drafter(tmp_path / name) for name in ("start", "out"))
    assert before.config == after.config
    pairs = zip(before.state_dict().items(), after.state_dict().values(), strict=True)
    same = {name for (name, a), b in pairs if torch.equal(a, b)}
    assert (
        "fc.weight" not in same and ({"embed_tokens.weight", "lm_head.weight"} <= same) == own_parts
    )
    training = json.loads((tmp_path / "out" / "training.json").read_text())
    acceptance = training["acceptance"]["general"]
    assert acceptance["after"] > acceptance["before"]


def test_another_method_keeps_the_backbone_and_says_what_changed(train, cli, tmp_path):
    save_drafter(tiny.drafter("dflash", **PUBLISHED_LIKE), tmp_path / "start")
    train("out", "--init", tmp_path / "start", "--method", "dspark", "--steps", 1)
    config = load_drafter(tmp_path / "out").config
    assert (config.method, config.num_hidden_layers, config.slots()) == ("dspark", 5, 4)
    assert "These settings differ from" in cli.notices


@pytest.mark.slow
def test_before_and_after_are_what_replays_give_and_a_fall_is_named(train, cli, pair, tmp_path):
    texts = [f"{word} {n}" for word in ("Say", "Why") for n in range(6)]
    (tmp_path / "general.txt").write_text("\n".join([*texts, PROMPTS[0]]))
    train("good", "--steps", 80, "--learning-rate", 0.02, "--prompts", tmp_path / "general.txt")
    words = ("--init", tmp_path / "good", "--general", tmp_path / "general.txt")
    assert "The general prompts" in train("tuned", *words, "--steps", 20, "--learning-rate", 0.3)
    assert "On the general prompts, tokens a step fell" in cli.notices
    assert "Left out 1 general prompt," in cli.notices
    training = json.loads((tmp_path / "tuned" / "training.json").read_text())
    acceptance = training["acceptance"]["general"]
    for key, name in (("before", "good"), ("after", "tuned")):
        options = pair | {"drafter": tmp_path / name, "max_new_tokens": 16}
        real = tracing.summarize([tracing.record(text, **options) for text in texts])
        # The features are stored in 16 bits.
        assert acceptance[key] == pytest.approx(real.acceptance_length, rel=0.03)


def test_reading_an_answer_equals_writing_it():
    target = Target(tiny.target())
    (written,) = generate_answers(target, [[1, 2, 3]], [0, 2], 12)
    read = read_answer(target, [1, 2, 3], written.tokens[3:].tolist(), [0, 2])
    torch.testing.assert_close(vars(read), vars(written), atol=1e-2, rtol=1e-2)


@pytest.mark.slow
def test_logged_answers_are_learned_as_they_are_and_copies_stay_on_one_side(cli, pair, tmp_path):
    reply = "Thank you for writing to us."
    rows = [{"prompt": f"Ticket {n % 12}", "completion": reply} for n in range(36)]
    log, models = json_lines(tmp_path / "log.jsonl", rows), ("--target", pair["target"])
    cli(
        "train",
        *models,
        "--logged",
        log,
        "--out",
        tmp_path / "d",
        "--steps",
        60,
        "--learning-rate",
        0.02,
    )
    options = {"target": pair["target"], "drafter": tmp_path / "d"}
    replay = tracing.replay(prompt="Ticket 99", completion=reply, **options)
    assert tracing.summarize(replay).acceptance_length > 3
    store = AnswerStore(list((tmp_path / "d" / "work" / "answers").glob("*.safetensors")))
    split = Split.of(store)
    assert (len(split.held_out), len(split.training)) == (1, 33)
    assert store.prompt_of(split.held_out[0]) not in map(store.prompt_of, split.training)


@pytest.mark.slow
@pytest.mark.parametrize("room", [10_000, 150_000])  # too little for the answers, or for the state
def test_a_full_disk_gives_one_line(room, folders, tmp_path):
    (tmp_path / "p.txt").write_text("\n".join(PROMPTS))
    words = f"train --target {folders}/target --prompts p.txt --out d --steps 2 --max-new-tokens 8"
    ended = subprocess.run(
        [sys.executable, "-m", "tracing.cli", *words.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 2 and "cannot be written: File too large" in line
    assert ("state.pt" in line) == (room > 10_000) and not list(tmp_path.rglob("*.part"))


def test_two_runs_cannot_share_a_folder(train, tmp_path):
    with locked(tmp_path / "out"):
        assert "Another job is writing" in train("out", "--steps", 1, status=2)

"""A drafter that was trained here remembers its target."""

import shutil
import warnings
from contextlib import chdir

import pytest

import tracing
from tests import tiny
from tracing.bundled.published import DEMO_TARGET
from tracing.cli.main import main
from tracing.request.options import resolve
from tracing.request.trained_for import FILE, TrainedFor

SHORT = {"device": "cpu", "max_new_tokens": 6}
TRAIN = ("train", "--device", "cpu", "--dtype", "float32", "--max-new-tokens", "8", "--steps", "1")


def save_target(folder, **how):
    tiny.target(**how).save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with a target, and a drafter that was trained for it under a relative name."""
    root = tmp_path_factory.mktemp("trained")
    save_target(root / "target")
    (root / "prompts.txt").write_text("\n".join(f"Count to {n}" for n in range(12)))
    with chdir(root), pytest.raises(SystemExit) as ended:
        main([*TRAIN, "--target", "target", "--prompts", "prompts.txt", "--out", "drafter"])
    assert ended.value.code == 0
    return root


@pytest.fixture
def copied(trained, tmp_path):
    return shutil.copytree(trained / "drafter", tmp_path / "copy")


def test_the_drafter_alone_runs_its_target_from_any_folder(trained, cli, tmp_path):
    out = tmp_path / "run.json"
    words = ("--drafter", trained / "drafter", "--max-new-tokens", 6, "--device", "cpu")
    cli("trace", *words, "--prompt", "Hello", "--out", out)
    trace = tracing.load(out)
    assert trace.run.target.name == str(trained / "target")
    assert trace.prompt.notices == []


def test_another_target_draws_a_notice_that_names_no_folder(trained, tmp_path):
    other = save_target(tmp_path / "other", seed=5)
    with pytest.warns(tracing.RequestWarning, match="trained for another target"):
        trace = tracing.record("Hello", target=other, drafter=trained / "drafter", **SHORT)
    (notice,) = trace.prompt.notices
    assert str(trained) not in notice


def test_a_replay_on_another_targets_text_draws_the_notice(trained, tmp_path):
    other = save_target(tmp_path / "other", seed=5)
    source = tracing.record("Hello", target=other, drafter="ngram", **SHORT)
    with pytest.warns(tracing.RequestWarning, match="trained for another target"):
        tracing.replay(source, drafter=trained / "drafter", device="cpu")


def test_a_copy_of_the_target_is_no_other_target(trained, tmp_path):
    target = shutil.copytree(trained / "target", tmp_path / "moved")
    with warnings.catch_warnings(action="error", category=tracing.RequestWarning):
        trace = tracing.record("Hello", target=target, drafter=trained / "drafter", **SHORT)
    assert trace.prompt.notices == []


def test_new_weights_in_the_targets_folder_draw_a_notice(trained, copied):
    trained_for = TrainedFor(target=str(trained / "target"), weights="0" * 64)
    trained_for.save(copied)
    with pytest.warns(tracing.RequestWarning, match="another version of this target"):
        tracing.record("Hello", drafter=copied, **SHORT)


def test_a_target_that_does_not_fit_is_refused_with_the_drafters_own(trained, cli, tmp_path):
    other = save_target(tmp_path / "other", num_hidden_layers=2)
    words = ("--target", other, "--drafter", trained / "drafter", "--device", "cpu")
    error = cli("trace", *words, "--prompt", "Hello", "--out", tmp_path / "a.json", status=2)
    assert f"It was trained with --target {trained / 'target'}." in error


def test_a_target_that_has_gone_is_named(copied, tmp_path):
    TrainedFor(target=str(tmp_path / "gone")).save(copied)
    with pytest.raises(tracing.UserError, match=r"trained for the target in .*gone, which is not"):
        tracing.record("Hello", drafter=copied, **SHORT)


def test_a_damaged_record_is_named(copied):
    (copied / FILE).write_text("{")
    with pytest.raises(tracing.UserError, match=f"{FILE} is damaged"):
        resolve({"drafter": copied})


def test_a_target_with_no_template_is_asked_raw_at_the_revision_of_the_training(copied):
    TrainedFor(target="owner/base", revision="v2", raw=True).save(copied)
    options = resolve({"drafter": copied})
    assert (options.models.target, options.models.revision) == ("owner/base", "v2")
    assert options.raw
    named = resolve({"drafter": copied, "target": "owner/chat"})
    assert (named.models.revision, named.raw) == (None, False)


@pytest.mark.parametrize("trust", ["trust_remote_code", "allow_pickle"])
def test_a_drafter_never_chooses_whose_code_is_trusted(trust, copied):
    TrainedFor(target="owner/unknown").save(copied)
    assert resolve({"drafter": copied, trust: True}).models.target == DEMO_TARGET


def test_a_drafter_from_a_release_has_no_record_and_loads_as_before(copied):
    (copied / FILE).unlink()
    assert resolve({"drafter": copied}).models.target == DEMO_TARGET


def test_fine_tuning_takes_the_target_and_says_that_a_gain_is_from_one_answer(
    trained, cli, tmp_path
):
    (tmp_path / "general.txt").write_text("Why?\nHow?")
    data = ("--prompts", trained / "prompts.txt", "--general", tmp_path / "general.txt")
    printed = cli(*TRAIN, *data, "--init", trained / "drafter", "--out", tmp_path / "tuned")
    assert resolve({"drafter": tmp_path / "tuned"}).models.target == str(trained / "target")
    assert " ".join(printed.split()).count("from one answer") == 1
    notices = " ".join(cli.notices.split())
    assert "On your held-out answers, the change from" in notices
    assert notices.count("is from one answer") == 1

"""The step that the lesson follows: why it was chosen, and that the words fit its figures."""

import re
from itertools import pairwise

import numpy as np
import pytest

import tracing
from tracing.bundled.gallery import example
from tracing.bundled.lesson_answer import LESSON_ANSWER
from tracing.features.lesson import lesson_view
from tracing.features.lesson.step import followed_step

LESSON = lesson_view()
STEP = LESSON["step"]
TRACE = tracing.load(LESSON_ANSWER.path)
RECORDED, _ = followed_step(TRACE)
WORDS = {
    beat["stage"]: beat["text"]
    for chapter in LESSON["chapters"]
    if chapter["scene"] in ("race", "outline", "step")
    for beat in chapter["beats"]
}
FIRST_CHOICES = [candidates[0]["token"] for candidates in STEP["candidates"]]
DRAFTS = [row[rank]["token"] for row, rank in zip(STEP["candidates"], STEP["path"], strict=True)]


def test_the_opening_names_the_subject():
    assert "speculative decoding" in WORDS["real"]
    assert WORDS["opening"].startswith("DFlash2 is")


def test_the_selector_rescues_a_slot_and_later_drafts_are_thrown_away():
    slot = STEP["rescue"]["slot"]
    accepted = STEP["accepted"]
    assert 0 < slot < accepted
    assert FIRST_CHOICES[slot] != DRAFTS[slot] == STEP["wanted"][slot]
    assert DRAFTS[:accepted] == STEP["wanted"][:accepted]
    assert DRAFTS[accepted] != STEP["wanted"][accepted]
    assert len(DRAFTS[accepted + 1 :]) >= 2
    assert f"The {len(DRAFTS[accepted + 1 :])} later drafts" in WORDS["verdict"]


def test_an_answer_with_no_such_step_is_refused():
    with pytest.raises(ValueError, match="No step"):
        followed_step(example("arithmetic"))


def test_the_plain_passes_and_the_step_write_the_same_tokens():
    gained = len(RECORDED.emitted)
    assert TRACE.output.text.split()[: gained + 1] == [STEP["anchor"], *STEP["wanted"][:gained]]
    assert f"{gained} tokens take {gained} passes" in WORDS["passes"]
    assert f"One pass gave {gained} tokens" in WORDS["verdict"]


def test_every_token_on_screen_reads_as_text():
    for token in [STEP["anchor"], *FIRST_CHOICES, *DRAFTS, *STEP["wanted"]]:
        assert token.isalpha()
    guesses = [guess["token"] for layer in STEP["predictions"] for guess in layer]
    assert all(token is None or token.isalpha() for token in guesses)
    runners_up = [candidate["token"] for row in STEP["candidates"] for candidate in row]
    # The page writes a name for a space and for a new line.
    assert all(re.fullmatch("[A-Za-z]+|[,.␣↵]", token) for token in runners_up)


def test_every_slot_grows_surer_with_each_layer():
    assert "every slot grows surer with each layer" in WORDS["layers"]
    chances = np.array([[guess["p"] for guess in layer] for layer in STEP["predictions"]])
    assert all((earlier < later).all() for earlier, later in pairwise(chances))
    assert [guess["token"] for guess in STEP["predictions"][-1]] == FIRST_CHOICES


@pytest.mark.parametrize("case", ["taken", "other"])
def test_the_selectors_sums_add_up_to_the_recorded_scores(case):
    slot = STEP["rescue"]["slot"]
    sums = STEP["rescue"][case]
    recorded = RECORDED.scores[slot][sums["after"]]
    assert np.add(sums["ownScores"], sums["fits"]) == pytest.approx(sums["totals"])
    assert sums["totals"] == pytest.approx(recorded[:3], abs=0.051)
    assert sums["ownScores"] == pytest.approx(RECORDED.unary[slot][:3], abs=0.051)
    assert np.argmax(sums["totals"]) == sums["best"] == np.argmax(recorded)


def test_the_winner_depends_on_the_token_before():
    slot = STEP["rescue"]["slot"]
    overtaking = f"After “{DRAFTS[slot - 1]}”, “{DRAFTS[slot]}” overtakes “{FIRST_CHOICES[slot]}”"
    assert overtaking in WORDS["scores"]
    assert f"“{FIRST_CHOICES[slot]}” would win" in WORDS["other scores"]


def test_the_walk_picks_the_longest_bar_in_each_slot():
    bars = [[candidate["pAfterPick"] for candidate in row] for row in STEP["candidates"]]
    assert np.argmax(bars, axis=1).tolist() == STEP["path"]


def test_verifying_a_block_costs_little_more_than_a_plain_pass():
    verify_ms, plain_ms = map(int, re.findall(r"(\d+) ms", WORDS["verify"]))
    assert plain_ms <= verify_ms < 1.5 * plain_ms


@pytest.mark.demo
@pytest.mark.slow
def test_the_demo_pair_drafts_that_step_again():
    again, _ = followed_step(tracing.record(LESSON_ANSWER.prompt, **LESSON_ANSWER.options))
    assert (again.path, again.emitted) == (RECORDED.path, RECORDED.emitted)

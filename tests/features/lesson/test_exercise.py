"""The rounds of the lesson's exercise."""

import json
from itertools import combinations

from tracing.features.lesson.chapters import lesson_view


def test_no_other_scene_and_no_earlier_round_shows_a_rounds_answer():
    lesson = dict(lesson_view())
    rounds = lesson.pop("rounds")
    for question in rounds:
        assert question["question"] not in json.dumps(lesson)
    for earlier, later in combinations(rounds, 2):
        if earlier["question"] == later["question"]:
            told = [*earlier["drafts"][: earlier["accepted"]], earlier["wanted"]]
            between = later["before"].removeprefix(earlier["before"] + earlier["anchor"])
            assert "".join(between.split()).startswith("".join(told))

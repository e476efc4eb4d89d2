"""A finding has a plain title for its reader, and its code stays beside it."""

import pytest

from tests.conftest import INPUTS
from tests.released.make.pins import doctor_codes
from tracing.counters.files import read_counters
from tracing.features.doctor import doctor_report, examine
from tracing.features.doctor.titles import TITLES, TITLES_OF_NOTES

ONLY_FROM_A_PROBE = {"causality", "mask-token", "scale"}  # which titles its own conclusion


def test_every_code_has_a_title():
    assert TITLES.keys() == set(doctor_codes()) - ONLY_FROM_A_PROBE
    assert TITLES_OF_NOTES.keys() <= TITLES.keys()


@pytest.mark.parametrize(
    ("name", "code", "title"),
    [
        ("example-fault", "layer-ids", "The layer ids differ from the checkpoint's"),
        ("example-japanese", "language", "Most of the text is in non-Latin scripts"),
    ],
)
def test_the_terminal_and_the_page_show_the_title_with_the_code(name, code, title, cli, page):
    assert f"{title} [{code}]" in cli("doctor", name)
    _, *findings = page.call("reports", scope=name)["doctor"]
    assert {block["code"]: block["heading"] for block in findings}[code] == title


@pytest.mark.parametrize(("name", "is_shown"), [("vllm-loop.log", False), ("sglang-dp.log", True)])
def test_the_page_gives_the_advice_to_replay_once(name, is_shown):
    """The verdict gives it, unless a warning's advice comes first."""
    blocks = doctor_report(examine(None, [read_counters(INPUTS / name)]))
    assert ("counters-only" in [block.get("code") for block in blocks]) == is_shown
    assert sum("To replay them" in block["advice"] for block in blocks) == 1

"""Each door has its own name for what advice mentions."""

import copy
import pickle
import re
import shlex
from pathlib import Path

import pytest

from dflash2.advice import Advice, Drop, Use
from tracing import mentions
from tracing.bundled.assets import asset
from tracing.mentions import COMPARE, PROBE, SHOW_COUNTERS, Operation, ReplayWith
from tracing.request.flags import for_the_command_line
from tracing.request.options import assignments
from tracing.ui.site import Site
from tracing.ui.wording import for_the_page


@pytest.mark.parametrize(
    ("mention", "in_python", "on_the_command_line", "in_the_page"),
    [
        (Use("block_size"), "`block_size`", "--block-size", "Settings › “Block size”"),
        (Use("engine", "vllm"), "`engine='vllm'`", "--engine vllm", "Settings › “Engine” (vllm)"),
        (
            Use("selector", False),
            "`selector=False`",
            "--no-selector",
            "Settings › “Selector” (off)",
        ),
        (
            Drop("overrides"),
            "Drop `overrides`",
            "Drop --set",
            "Reset Settings › “Drafter overrides”",
        ),
        (
            Use("engine_args", {"a": False}),
            "`engine_args={'a': False}`",
            "--engine-arg a=false",
            "--engine-arg a=false (given when the app starts)",
        ),
        (PROBE, "`doctor(probe=True)`", "`doctor --probe`", "“Probe likely fixes”"),
        (
            ReplayWith({"overrides": {"ids": [1, 2]}}, is_fix=True),
            "`replay(trace, overrides={'ids': [1, 2]})`",
            "`dflash2-lens replay TRACE --set ids=1,2 --out fixed.json`",
            "press the button below.",
        ),
    ],
)
def test_names(mention, in_python, on_the_command_line, in_the_page):
    text = "Drop --set, said the model. "
    advice = text + Advice(mention) + "!"
    assert advice == f"{text}{in_python}!"
    assert for_the_command_line(advice) == f"{text}{on_the_command_line}!"
    assert for_the_page({"report": [advice]}) == {"report": [f"{text}{in_the_page}!"]}


FIX = ReplayWith({"block_size": 4}, is_fix=True, source=Path("/home/a.json"))


@pytest.mark.parametrize(
    ("mention", "if_it_only_views", "if_it_is_shared"),
    [
        (Use("block_size"), "--block-size (on the command line)", "Settings › “Block size”"),
        (Use("dtype"), "--dtype (on the command line)", "--dtype (given when the app starts)"),
        (COMPARE, "Compare", "Compare"),
        (SHOW_COUNTERS, "Open", "the command `dflash2-lens show`"),
        (PROBE, *["the command `dflash2-lens doctor --probe`"] * 2),
        (
            FIX,
            "run `dflash2-lens replay /home/a.json --block-size 4 --out fixed.json`.",
            "run `dflash2-lens replay TRACE --block-size 4 --out fixed.json`.",
        ),
    ],
)
def test_a_page_names_no_control_that_it_lacks(mention, if_it_only_views, if_it_is_shared):
    assert for_the_page(Advice(mention), Site(view_only=True)) == if_it_only_views
    assert for_the_page(Advice(mention), Site(password="x")) == if_it_is_shared


def test_the_page_has_every_button_that_advice_names():
    scripts = "".join(path.read_text() for path in asset("viewer").rglob("*.js"))
    operations = [value for value in vars(mentions).values() if isinstance(value, Operation)]
    for mention in (*operations, ReplayWith({}, is_fix=False)):
        for label in re.findall("“(.+?)”", for_the_page(Advice(mention))):
            assert f'"{label}"' in scripts


def test_a_copy_keeps_its_mentions():
    advice = Advice("Use ", Use("raw", True), ".")
    for copied in (copy.deepcopy(advice), pickle.loads(pickle.dumps(advice))):
        assert for_the_command_line(copied) == "Use --raw."


@pytest.mark.parametrize(
    "value", [[3], [1, 2], [True, False], "gelu", "12", "a b", None, {"rope_theta": 1e6}]
)
def test_an_advised_setting_can_be_pasted_into_a_shell(value):
    flag, typed = shlex.split(for_the_command_line(Advice(Use("overrides", {"key": value}))))
    assert assignments([typed], flag) == {"key": value}

"""A lattice as a figure for a paper, and the viewer's other pictures and tables as files."""

import io
import itertools
import math
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import tracing
from tests.browser.actions import at_step, press
from tests.browser.pictures import open_lattice_dialog, saved_by, texts_of
from tests.conftest import unavailable
from tracing.bundled.assets import asset
from tracing.bundled.gallery import example
from tracing.format.tokens import label

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("browser")]

ZOOM = 2
MARGIN = 8  # round a picture, in its own units


def picture(trace, step, path, **additions):
    return tracing.export(trace, path, steps=str(step), **additions)


def in_grey(path):
    """The picture as librsvg draws it, which is no browser."""
    if shutil.which("rsvg-convert") is None:
        unavailable("needs rsvg-convert")
    command = ["rsvg-convert", "--zoom", str(ZOOM), path]
    png = subprocess.run(command, capture_output=True, check=True).stdout
    return Image.open(io.BytesIO(png)).convert("L")


def boxes_in_grey(path):
    """The pixels of the first box of each kind, with its badge."""
    image = in_grey(path)
    crops = {}
    for box in ElementTree.parse(path).iterfind(".//*[@data-mark]"):
        right = round(ZOOM * (float(box.get("x")) + float(box.get("width")) + MARGIN))
        top = round(ZOOM * (float(box.get("y")) + MARGIN))
        # Its top right corner, which has neither its label nor an edge.
        corner = image.crop((right - 14 * ZOOM, top - 4 * ZOOM, right + 6 * ZOOM, top + 7 * ZOOM))
        crops.setdefault(box.get("data-mark"), np.asarray(corner, dtype=int))
    return crops


def respelt(trace, spellings):
    copy = trace.model_copy(deep=True)
    for token, text in zip(copy.tokens.values(), itertools.cycle(spellings)):
        token.bytes = text.encode().hex()
    return copy


def test_the_page_the_command_and_python_save_the_same_file(cli, visit, tmp_path):
    trace = example("arithmetic")
    additions = {"legend": True, "context": True, "probabilities": "target"}
    from_python = picture(trace, 4, tmp_path / "python.svg", **additions)
    flags = ("--steps", 4, "--legend", "--context", "--probabilities", "target")
    cli("export", "example-arithmetic", *flags, "--out", tmp_path / "command.svg")
    cli("export", "example-arithmetic", *flags, "--out", tmp_path / "command.png")
    assert (tmp_path / "command.svg").read_bytes() == from_python.read_bytes()

    address = tracing.export(trace, tmp_path / "x.html").as_uri()
    page = visit(address, color_scheme="dark", viewport={"width": 390, "height": 700})
    for _ in range(4):
        page.keyboard.press("ArrowRight")
    at_step(page, 4)
    dialog = open_lattice_dialog(page)
    dialog.get_by_label("Text before the anchor").check()
    dialog.get_by_label("Probabilities").select_option("target")
    assert saved_by(page, "Save as SVG", tmp_path).read_bytes() == from_python.read_bytes()
    from_page = Image.open(saved_by(page, "Save as PNG", tmp_path))
    assert from_page.size == Image.open(tmp_path / "command.png").size


def test_probabilities_are_the_traces_and_say_whose_they_are(tmp_path):
    trace = example("arithmetic")
    step = trace.steps[4]
    first = label(step.candidates[0][0], trace.tokens[step.candidates[0][0]])
    weights = np.exp(step.unary[0])
    expected = {"drafter": weights[0] / weights.sum(), "target": math.exp(step.logprobs[0][0])}
    assert abs(expected["drafter"] - expected["target"]) > 0.02
    for whose, probability in expected.items():
        texts = texts_of(picture(trace, 4, tmp_path / "x.svg", probabilities=whose))
        assert texts[texts.index(first) + 1] == f"{probability:.0%}"
        assert texts[-1].startswith(f"In each box: the {whose}'s probability")


def test_what_a_trace_lacks_is_left_out_with_a_warning(tmp_path):
    lookup = tracing.load(asset("examples", "workload", "lookup", "0000.json.gz"))
    drafted = next(index for index, step in enumerate(lookup.steps) if step.path)
    with pytest.warns(tracing.RequestWarning, match="no probabilities of the drafter"):
        out = picture(lookup, drafted, tmp_path / "x.svg", probabilities="drafter", legend=True)
    assert not any("%" in text or "probability" in text for text in texts_of(out))

    additions = {"probabilities": "target", "context": True, "legend": True}
    with pytest.warns(tracing.RequestWarning) as warned:
        out = picture(example("arithmetic"), 4, tmp_path / "y.svg", redact=True, **additions)
    assert len(warned) == 2
    assert "pencil" not in out.read_text("utf-8")
    assert not any("%" in text or "before the anchor" in text for text in texts_of(out))


def test_what_became_of_a_token_shows_without_colour(tmp_path):
    trace = respelt(example("arithmetic"), ["a"])
    causes = list(tracing.steps(trace).cause)
    midway = next(
        index
        for index, step in enumerate(trace.steps)
        if causes[index] == "not picked" and 0 < step.accepted < 5
    )
    crops = boxes_in_grey(picture(trace, causes.index("all accepted"), tmp_path / "bonus.svg"))
    crops |= boxes_in_grey(picture(trace, midway, tmp_path / "midway.svg"))
    marks = ("accepted", "rejected", "thrownAway", "wanted", "bonus", "candidate")
    for first, second in itertools.combinations(marks, 2):
        # A quarter of the way from black to white, over a patch of four by four units.
        differing = (abs(crops[first] - crops[second]) > 64).sum()
        assert differing >= (4 * ZOOM) ** 2, (first, second)


def test_any_token_stays_text_that_another_program_can_draw(tmp_path):
    spellings = ["<b>&amp;", "]]>", "東京", " שלום", " مرحبا", "w" * 300, "\x00\uffff", "\u202e"]
    trace = respelt(example("arithmetic"), spellings)
    for token, text in zip(trace.steps[4].candidates[0], spellings[:6], strict=False):
        trace.tokens[token].bytes = text.encode().hex()  # so that these are sure to be shown
    out = picture(trace, 4, tmp_path / "x.svg", legend=True, context=True)
    texts = texts_of(out)
    assert {"]]>", "東京", "␣שלום", "a token cut to fit its box"} <= set(texts)
    hebrew = next(node for node in ElementTree.parse(out).iter() if node.text == "␣שלום")
    assert hebrew.get("direction") == "rtl"
    assert "rgba" not in out.read_text("utf-8")  # Inkscape would draw it black
    pixels = np.asarray(in_grey(out))
    assert pixels.min() < 64
    assert pixels[:, -ZOOM:].min() == pixels[:, :ZOOM].min() == 255  # nothing runs off its sides


def test_the_viewers_other_figures_save_as_they_are_shown(visit, tmp_path):
    trace = example("arithmetic")
    page = visit(tracing.export(trace, tmp_path / "x.html").as_uri())
    for _ in range(4):
        page.keyboard.press("ArrowRight")
    at_step(page, 4)
    step = trace.steps[4]
    slot = step.accepted

    def saved(menu, choice):
        press(page, menu)
        return saved_by(page, f"Save as {choice}", tmp_path)

    bars = ElementTree.parse(saved("Save the chart of steps", "SVG")).findall(".//*[@data-step]")
    heights = np.array([float(bar.get("height")) for bar in bars])
    lengths = tracing.steps(trace).length.to_numpy()
    assert heights / heights.max() == pytest.approx(lengths / lengths.max(), abs=0.001)

    matrix = pd.read_csv(saved("Save the transition scores", "CSV"), index_col=0)
    assert matrix.to_numpy() == pytest.approx(np.array(step.scores[slot]) - step.unary[slot])
    assert f"Transition scores into slot {slot}" in texts_of(
        saved("Save the transition scores", "SVG")
    )

    scores = pd.read_csv(saved("Save the table of scores", "CSV"))
    assert list(scores.role) == ["drafted", "wanted"]
    assert scores["transition score"][0] == pytest.approx(step.picks[slot].score)

    top = pd.read_csv(saved("Save the target's likeliest tokens", "CSV"))
    assert list(top.probability) == pytest.approx(np.exp(step.target_top[slot].logprobs))

    inside = pd.read_csv(saved("Save the drafter's insides", "CSV"))
    on_the_block = np.array(step.inside.attention)[..., 2].ravel()
    assert list(inside["Attention on this step's block"]) == pytest.approx(on_the_block)
    assert "Where its attention goes" in texts_of(saved("Save the drafter's insides", "SVG"))

    press(page, "Present")
    expect(page.locator(".lens-presenting .lens-save:visible")).to_have_count(0)

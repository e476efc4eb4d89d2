"""A few steps as a page without charts: its size, and what text it holds."""

import base64
import gzip
import json
import re

import pytest

import tracing
from dflash2 import UserError
from tests.conftest import slow_but
from tracing.bundled.gallery import EXAMPLES, example
from tracing.format.tokens import pieces
from tracing.format.trace import Message
from tracing.report.text_before import text_before_anchor

MOST_BYTES = 300_000


def content_of(path):
    packed = re.search(r'id="data">"([^"]+)"', path.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


@pytest.mark.parametrize("name", slow_but("arithmetic", [each.name for each in EXAMPLES]))
def test_three_steps_of_each_example_are_small(name, tmp_path):
    trace = example(name)
    first = len(trace.steps) // 2
    out = tracing.export(trace, tmp_path / "x.html", steps=f"{first}:{first + 3}", charts=False)
    assert out.stat().st_size < MOST_BYTES
    shown = [step["page"]["steps"][0]["path"] for step in content_of(out)["steps"]]
    assert shown == [step.path for step in trace.steps[first : first + 3]]


def test_a_long_prompt_and_a_long_answer_are_left_behind(tmp_path):
    trace = example("prose").model_copy(deep=True)
    long_text = " ".join(f"secret{number}" for number in range(40_000)) + " So what?" * 40
    trace.prompt.text = long_text
    trace.prompt.rendered = long_text
    trace.prompt.messages = [Message(role="system", content=long_text)] * 2
    last = len(trace.steps) - 1
    out = tracing.export(trace, tmp_path / "x.html", steps=f"{last - 3}:{last}", charts=False)
    assert out.stat().st_size < MOST_BYTES

    content = content_of(out)
    assert "secret" not in json.dumps(content)
    assert content["prompt"] == "…" + long_text[-300:]
    anchor_end = trace.steps[last - 3].position + 1 - len(trace.prompt.token_ids)
    earlier = "".join(pieces(trace.output.token_ids[:anchor_end], trace.tokens))
    assert len(earlier) > 300
    assert content["outline"]["prefill"] == "…" + earlier[-300:]


def test_a_redacted_page_holds_no_text(tmp_path):
    options = {"steps": "4:7", "charts": False}
    plain = tracing.export(example("arithmetic"), tmp_path / "plain.html", **options)
    safe = tracing.export(example("arithmetic"), tmp_path / "safe.html", redact=True, **options)
    for word in ("pencil", "unary"):
        assert word in json.dumps(content_of(plain))
        assert word not in json.dumps(content_of(safe))


def test_the_command_writes_what_python_does(cli, tmp_path):
    cli("export", "example-code", "--steps", "2:5", "--no-charts", "--out", tmp_path / "a.html")
    tracing.export(example("code"), tmp_path / "b.html", steps="2:5", charts=False)
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_choice_that_the_file_cannot_honour_is_refused(cli, tmp_path):
    for name, flags, refusal in (
        ("x.json", ["--no-charts"], "must end in .html"),
        ("x.html", ["--legend"], "--legend is for a picture"),
        ("x.csv", ["--probabilities", "target"], "--probabilities is for a picture"),
        ("x.html", ["--no-charts", "example-prose"], "of one trace, and these are 2"),
    ):
        assert refusal in cli("export", "example-code", *flags, "--out", tmp_path / name, status=2)
        assert not (tmp_path / name).exists()
    with pytest.raises(UserError, match="must be drafter or target"):
        tracing.export(example("code"), tmp_path / "x.svg", steps="1", probabilities=True)


def test_the_text_before_an_anchor_ends_where_the_anchor_begins():
    trace = example("japanese")
    for step in trace.steps:
        before = "".join(pieces(trace.text_ids[: step.position], trace.tokens))
        assert text_before_anchor(trace, step)[1:].replace("↵", "\n") == before[-120:]

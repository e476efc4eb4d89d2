"""A bad option is refused under the name that it has in each door, with what was typed."""

import re
import shutil

import httpx
import pytest
from huggingface_hub.errors import RevisionNotFoundError

import tracing
from dflash2.errors import UserError
from dflash2.loading import hub
from tests.conftest import words_for
from tests.page import Refused
from tracing.request.flags import flag_of
from tracing.request.options import OPTIONS, assignments

NUMBERS = [name for name, option in OPTIONS.items() if option.kind in (int, float)]
# By option, what is typed. A part in brackets must come back in the refusal, or else all of it.
BAD_TEXTS = [
    ("target", "./nowhere"),
    ("drafter", "./nowhere"),
    ("drafter", "ngarm"),
    ("device", "gpu"),
    ("device", "cuda:99"),
    ("dtype", "int4"),
    ("drafter_dtype", "int4"),
    ("quantize", "3bit"),
    ("overrides", "window"),
    ("overrides", "[window]=3"),
    ("overrides", "rope_theta=[big]"),
    ("overrides", 'rope_parameters={"rope_theta": "[1e6]"}'),
    ("overrides", "hidden_act=[tanhh]"),
    ("overrides", "target_layer_ids=0,[99]"),
    ("overrides", "intermediate_size=[7]"),
    ("ablate", "everything"),
    ("ablate", "layer:[77]"),
    ("engine", "sglang"),
    ("server", "somewhere"),
    ("draft_sampling", "wild"),
    ("template_args", "thinking"),
    ("template_args", "[tokenize]=true"),
    ("block_size", "1"),
]
# These take any text, or are tested below.
NOT_IN_THE_LIST = {"selector", "raw", "stop", "system", "reasoning", "revision", "drafter_revision"}


def field(name):
    return f"“{OPTIONS[name].label}”"


def in_the_page(page, **typed):
    with pytest.raises(Refused) as refusal:
        page.job("run", text="hi", earlier=[], settings=page.settings | typed)
    return str(refusal.value)


@pytest.fixture
def on_the_command_line(cli, pair, tmp_path):
    def refusal(name, typed):
        others = {key: value for key, value in pair.items() if key != name}
        words = [*words_for(others), f"{flag_of(name)}={typed}"]
        return cli("trace", *words, "--prompt", "hi", "--out", tmp_path / "a.json", status=2)

    return refusal


def in_python(pair, name, value):
    with pytest.raises(UserError) as refusal:
        tracing.record("hi", **pair | {name: value})
    return str(refusal.value)


def test_every_field_is_tried():
    tried = {*NUMBERS, *(name for name, _ in BAD_TEXTS), *NOT_IN_THE_LIST}
    assert tried == {name for name, option in OPTIONS.items() if option.label}


@pytest.mark.parametrize("name", NUMBERS)
def test_a_bad_number(name, page, on_the_command_line, pair):
    too_large = "1e30" if OPTIONS[name].kind is float else "9" * 30
    for typed in ("many", "0,5", "nan", "-03", too_large):
        rule = rf" must be [^“]+, not “{typed}”\.\s*"
        assert re.fullmatch(f"Settings › {field(name)}{rule}", in_the_page(page, **{name: typed}))
        assert re.fullmatch(flag_of(name) + rule, on_the_command_line(name, typed))
    assert re.fullmatch(rf"`{name}` must be .+, not “-3”\.", in_python(pair, name, -3))


@pytest.mark.parametrize(("name", "text"), BAD_TEXTS)
def test_a_bad_text(name, text, page, on_the_command_line, pair):
    typed = text.replace("[", "").replace("]", "")
    shown = text.partition("[")[2].partition("]")[0] or typed
    refusals = {
        field(name): in_the_page(page, **{name: typed}),
        flag_of(name): on_the_command_line(name, typed),
    }
    if OPTIONS[name].kind is not dict:
        refusals[f"`{name}`"] = in_python(pair, name, OPTIONS[name].kind(typed))
    elif "=" in typed:
        refusals[f"`{name}`"] = in_python(pair, name, assignments([typed], name))
    for own_name, refusal in refusals.items():
        assert shown in refusal
        assert [door for door in refusals if door in refusal] == [own_name]


@pytest.mark.parametrize("name", ["target", "drafter", "temperature", "max_new_tokens"])
def test_an_empty_field(name, page):
    assert f"{field(name)} is empty" in in_the_page(page, **{name: " "})


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ({"raw": True, "system": "Be brief."}, ["raw", "system"]),
        ({"raw": True, "reasoning": "on"}, ["raw", "reasoning"]),
        ({"raw": True, "template_args": "a=1"}, ["raw", "template_args"]),
        ({"drafter": "none", "overrides": "a=1"}, ["overrides"]),
        ({"drafter": "ngram", "overrides": "min_ngram=9"}, ["overrides"]),
        ({"drafter": "ngram", "ablate": "convolution"}, ["ablate"]),
        ({"drafter": "mtp"}, ["engine"]),
        ({"engine": "vllm", "ablate": "convolution"}, ["engine", "ablate"]),
        ({"engine": "vllm", "quantize": "4bit"}, ["quantize"]),
    ],
)
def test_a_bad_combination(typed, named, page):
    refusal = in_the_page(page, **typed)
    assert all(field(name) in refusal for name in named), refusal
    assert not re.search("--|`", refusal)


def test_a_reasoning_setting_that_the_template_lacks(page_with, pair, folders, tmp_path):
    target = shutil.copytree(folders / "target", tmp_path / "target")
    (target / "chat_template.jinja").write_text("{{ messages[-1].content }}")
    refusal = in_the_page(page_with(pair | {"target": str(target)}), reasoning="deep")
    assert field("reasoning") in refusal
    assert "“deep”" in refusal


@pytest.mark.parametrize(
    ("model", "revision"), [("target", "revision"), ("drafter", "drafter_revision")]
)
def test_a_revision_that_the_hub_lacks(model, revision, page, monkeypatch):
    def no_such_revision(*arguments, **keywords):
        response = httpx.Response(404, request=httpx.Request("GET", "http://127.0.0.1"))
        raise RevisionNotFoundError("404", response=response)

    monkeypatch.setattr(hub, "snapshot_download", no_such_revision)
    refusal = in_the_page(page, **{model: "some/model", revision: "v9"})
    assert refusal.startswith(f"Settings › {field(revision)}: some/model has no revision “v9”")


def test_a_visitors_limits(page_with, pair):
    page = page_with(pair, password="secret")
    for name in ("max_new_tokens", "block_size"):
        assert re.search(f"{field(name)} must .*, not “999”", in_the_page(page, **{name: "999"}))


def test_no_field_is_blamed_for_the_models_of_a_trace(page, pair, tmp_path):
    trace = tracing.record("hi", **pair)
    trace.run.target.name = "./gone"
    run = page.open(trace.save(tmp_path / "a.json"))
    with pytest.raises(Refused, match=r"^The models that made the trace .* \./gone") as refusal:
        page.job("check", scope=run)
    assert "Settings" not in str(refusal.value)

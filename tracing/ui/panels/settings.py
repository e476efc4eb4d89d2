"""The settings form, and reading it into options."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from dflash2.options import Option, declared
from tracing.bundled.published import DEMO_TARGET, PAIRS, SETTINGS
from tracing.request.models import Models
from tracing.request.options import OPTIONS, Options, Presets, assignments, resolve
from tracing.ui.page import Page
from tracing.ui.site import Site
from tracing.ui.widgets import remark, small_button

_MODEL_ROWS = (  # each field with its share of the width
    {"target": 3, "revision": 1},
    {"drafter": 3, "drafter_revision": 1},
    {"device": 1, "dtype": 1, "drafter_dtype": 1},
    {"engine": 1, "server": 2},
)
_QUIETLY: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
_MAX_VISITOR_BLOCK = 16


class Form:
    """A visitor's form has no field that names a model, a path or a server."""

    def __init__(self, page: Page) -> None:
        self.site = page.site
        self.fields: dict[str, Any] = {}
        self._values = page.site.options.flat()
        with gr.Row(elem_id="lens-settings"):
            with gr.Column(min_width=340):
                self._models()
            with gr.Column(min_width=340):
                self._group("Sampling")
                self._group("Drafting")
            with gr.Column(min_width=340):
                self._group("Prompt")
                self.follow_up = gr.Checkbox(False, label="Continue the chat")
                if not self.site.shared:
                    self._published()

    @property
    def inputs(self) -> list[Any]:
        return list(self.fields.values())

    def given(self, values: Sequence[Any]) -> dict[str, Any]:
        """The form as options, over those that the app was started with."""
        start = self.site.options
        form = {
            k: v.strip() or None if isinstance(v, str) else v
            for k, v in zip(self.fields, values, strict=True)
        }
        form["block_size"] = form["block_size"] or None
        if "overrides" in form:
            lines = (form["overrides"] or "").split("\n")
            form["overrides"] = assignments(filter(str.strip, lines), "A drafter override")
        if self.site.shared:
            self._check_visitor(form)
            if form["drafter"] != start.models.drafter:
                form |= {"overrides": {}, "drafter_revision": None}
        elif (form["target"], form["drafter"]) == (None, None):
            raise UserError("The target and the drafter are empty. Choose a pair in Settings.")
        if form.get("engine", start.models.engine) != start.models.engine:
            form |= {
                "engine_args": {},
                "server": form.get("server") if form["engine"] == "vllm" else None,
            }
        return asdict(start.models) | form

    def options(self, values: Sequence[Any]) -> Options:
        options = resolve(self.given(values))
        # Remote code was allowed for the target named at the start, not for any typed here.
        if options.models.target != self.site.options.models.target:
            models = replace(options.models, trust_remote_code=False, allow_pickle=False)
            return replace(options, models=models)
        return options

    def _check_visitor(self, form: dict[str, Any]) -> None:
        if form["drafter"] not in _visitor_drafters(self.site).values():
            raise UserError("Choose one of the listed drafters.")
        if not 0 < (form["max_new_tokens"] or 0) <= self.site.token_cap:
            raise UserError(f"Answers here are capped at {self.site.token_cap} new tokens.")
        if (form["block_size"] or 0) > _MAX_VISITOR_BLOCK:
            raise UserError(f"The block size here is capped at {_MAX_VISITOR_BLOCK}.")

    def _field(self, name: str, **layout: Any) -> None:
        self.fields[name] = _component(OPTIONS[name], self._values[name], **layout)

    def _group(self, group: str) -> None:
        """Numbers and switches go three to a row; texts get a row each."""
        offered = [x for x in OPTIONS.values() if x.group == group and x.label]
        offered = [x for x in offered if not (self.site.shared and x.name in declared(Models))]
        wide = [x for x in offered if x.kind in (str, dict) and not x.choices]
        narrow = [x for x in offered if x not in wide]
        for option in (x for x in wide if x.kind is str):
            self._field(option.name)
        for start in range(0, len(narrow), 3):
            with gr.Row():
                for option in narrow[start : start + 3]:
                    self._field(option.name, min_width=130 if option.choices else 90)
        for option in (x for x in wide if x.kind is dict):
            self._field(option.name)

    def _models(self) -> None:
        models = self.site.options.models
        if self.site.shared:
            choices = list(_visitor_drafters(self.site).items())
            self.fields["drafter"] = gr.Radio(choices, value=models.drafter, label="Drafter")
            return
        labels = {(pair.target, pair.drafter): pair.label for pair in PAIRS}
        preset = gr.Dropdown(
            list(labels.values()), value=labels.get((models.target, models.drafter)), label="Pair"
        )
        for row in _MODEL_ROWS:
            with gr.Row():
                for name, scale in row.items():
                    self._field(name, scale=scale, min_width=90)

        def choose(label: str) -> list[str]:
            pair = next(pair for pair in PAIRS if pair.label == label)
            return [pair.target, "", pair.drafter, pair.drafter_revision or ""]

        names = ("target", "revision", "drafter", "drafter_revision")
        preset.select(choose, preset, [self.fields[name] for name in names], **_QUIETLY)

    def _published(self) -> None:
        def published(target: str) -> list[Any]:
            return list((SETTINGS | ({"reasoning": ""} if target == DEMO_TARGET else {})).values())

        with gr.Row(elem_classes="lens-bar"):
            preset = small_button("Published settings")
            remark(declared(Presets)["published_settings"].help)
        outputs = [self.fields[name] for name in SETTINGS]
        preset.click(published, self.fields["target"], outputs, **_QUIETLY)


def _component(option: Option, value: Any, **layout: Any) -> Any:
    layout["label"] = option.label
    if option.kind is bool:
        return gr.Checkbox(value, **layout)
    if option.kind in (int, float):
        precision = 0 if option.kind is int else None
        return gr.Number(
            value, step=option.step, precision=precision, placeholder=option.unset, **layout
        )
    if option.kind is dict:
        lines = "\n".join(f"{key}={json.dumps(item)}" for key, item in value.items())
        return gr.Textbox(lines, lines=2, placeholder=option.unset, **layout)
    if option.choices or option.suggestions:
        choices: list[Any] = [(option.unset, "")] * bool(option.unset)
        choices += option.choices or option.suggestions
        return gr.Dropdown(
            choices, value=value or "", allow_custom_value=not option.choices, **layout
        )
    lines_at_most = 8 if option.group == "Prompt" else 1
    return gr.Textbox(value, max_lines=lines_at_most, placeholder=option.unset, **layout)


def _visitor_drafters(site: Site) -> dict[str, str]:
    """Those that share the loaded target, so that switching between them is cheap."""
    models = site.options.models
    if models.engine == "transformers" and models.target == DEMO_TARGET:
        demos = {
            p.label.removeprefix("Demo: "): p.drafter for p in PAIRS if p.target == DEMO_TARGET
        }
        if models.drafter in demos.values():
            return demos
    return {"As the owner set it": models.drafter}

"""The settings form, and reading it into options."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from tracing.bundled.published import DEMO_TARGET, PAIRS, SETTINGS
from tracing.request.options import Options, assignments, resolve
from tracing.ui.page import Page
from tracing.ui.site import Site
from tracing.ui.widgets import remark, small_button

_DTYPES = ["auto", "float32", "bfloat16", "float16"]
_MAX_VISITOR_BLOCK = 16


class Form:
    """A visitor's form has no field that names a model, a path or a server."""

    def __init__(self, page: Page) -> None:
        self.site = page.site
        self.fields: dict[str, Any] = {}
        with gr.Row(elem_id="lens-settings"):
            with gr.Column(min_width=340):
                self._models(page.site)
            with gr.Column(min_width=340):
                self._decoding(page.site)
            with gr.Column(min_width=340):
                self._asking(page.site)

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

    def _models(self, site: Site) -> None:
        models, fields = site.options.models, self.fields
        if site.shared:
            choices = list(_visitor_drafters(site).items())
            fields["drafter"] = gr.Radio(choices, value=models.drafter, label="Drafter")
            return
        labels = {(pair.target, pair.drafter): pair.label for pair in PAIRS}
        preset = gr.Dropdown(
            list(labels.values()), value=labels.get((models.target, models.drafter)), label="Pair"
        )
        with gr.Row():
            fields["target"] = gr.Textbox(
                models.target, label="Target", scale=3, max_lines=1, min_width=150
            )
            fields["revision"] = gr.Textbox(
                models.revision, label="Revision", max_lines=1, min_width=80
            )
        with gr.Row():
            fields["drafter"] = gr.Textbox(
                models.drafter, label="Drafter", scale=3, max_lines=1, min_width=150
            )
            fields["drafter_revision"] = gr.Textbox(
                models.drafter_revision, label="Its revision", max_lines=1, min_width=80
            )
        with gr.Row():
            fields["device"] = gr.Textbox(models.device, label="Device", max_lines=1, min_width=80)
            fields["dtype"] = gr.Dropdown(
                _DTYPES,
                value=models.dtype,
                label="Precision",
                min_width=100,
                allow_custom_value=True,
            )
            fields["drafter_dtype"] = gr.Dropdown(
                [("the same", ""), *_DTYPES[1:]],
                value=models.drafter_dtype or "",
                label="Drafter's",
                min_width=100,
                allow_custom_value=True,
            )

        def choose(label: str) -> list[str]:
            pair = next(pair for pair in PAIRS if pair.label == label)
            return [pair.target, "", pair.drafter, pair.drafter_revision or ""]

        names = ("target", "revision", "drafter", "drafter_revision")
        preset.select(
            choose,
            preset,
            [fields[n] for n in names],
            api_visibility="private",
            show_progress="hidden",
        )

    def _decoding(self, site: Site) -> None:
        settings, fields = site.options.settings, self.fields
        rows: list[dict[str, tuple[str, float]]] = [
            {
                "temperature": ("Temperature", 0.1),
                "top_p": ("Top-p", 0.05),
                "top_k": ("Top-k (0: off)", 1),
            },
            {
                "max_new_tokens": ("New tokens", 1),
                "seed": ("Seed", 1),
                "block_size": ("Block (0: own)", 1),
            },
        ]
        for row in rows:
            with gr.Row():
                for name, (label, step) in row.items():
                    value, whole = getattr(settings, name) or 0, 0 if step == 1 else None
                    fields[name] = gr.Number(
                        value, label=label, step=step, precision=whole, min_width=80
                    )
        choices = [("sampled", "probabilistic"), ("greedy", "greedy")]
        with gr.Row():
            fields["draft_sampling"] = gr.Dropdown(
                choices, value=settings.draft_sampling, label="Drafts when sampling", min_width=150
            )
            if not site.shared:
                fields["engine"] = gr.Dropdown(
                    ["transformers", "vllm"],
                    value=site.options.models.engine,
                    label="Engine",
                    min_width=130,
                )
        if not site.shared:
            fields["server"] = gr.Textbox(
                site.options.models.server,
                label="vLLM server",
                placeholder="http://127.0.0.1:8000",
                max_lines=1,
            )

    def _asking(self, site: Site) -> None:
        options, fields = site.options, self.fields
        fields["system"] = gr.Textbox(options.system, label="System prompt")
        efforts: list[Any] = [("the template's default", ""), "on", "off", "low", "medium", "xhigh"]
        fields["reasoning"] = gr.Dropdown(
            efforts, value=options.reasoning or "", label="Reasoning", allow_custom_value=True
        )
        with gr.Row():
            fields["selector"] = gr.Checkbox(
                options.settings.selector, label="Selector", min_width=90
            )
            fields["raw"] = gr.Checkbox(options.raw, label="Raw text", min_width=90)
            self.follow_up = gr.Checkbox(False, label="Continue the chat", min_width=170)
        if site.shared:
            return
        lines = "\n".join(
            f"{key}={json.dumps(value)}" for key, value in options.models.overrides.items()
        )
        fields["overrides"] = gr.Textbox(
            lines,
            label="Drafter overrides, one a line",
            lines=2,
            placeholder="target_layer_ids=1,14,23,28",
        )
        with gr.Row(elem_classes="lens-bar"):
            preset = small_button("Published settings")
            remark("Temperature 1, top-p 0.95, top-k 20, xhigh, 4,096 tokens.")

        def published(target: str) -> list[Any]:
            return list((SETTINGS | ({"reasoning": ""} if target == DEMO_TARGET else {})).values())

        preset.click(
            published,
            fields["target"],
            [fields[n] for n in SETTINGS],
            api_visibility="private",
            show_progress="hidden",
        )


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

"""The viewer's parts as Gradio components. Each takes a JSON string as its value."""

import html
from typing import Any
from urllib.parse import quote

import gradio as gr

from tracing.ui import bundle

_MOUNT = """
const start = () => window.Lens && window.Plotly
  ? Lens.App.%s({ props, watch, trigger, server }, element.querySelector(".lens-host"))
  : setTimeout(start, 20);
start();
"""


def widget(kind: str, **options: Any) -> gr.HTML:
    """`kind` names a function in assets/viewer/app.js."""
    return gr.HTML(
        html_template='<div class="lens-host"></div>',
        js_on_load=_MOUNT % kind,
        apply_default_css=False,
        elem_classes="lens-bare",
        **options,
    )


def head() -> str:
    """plotly.js comes from the installed package, so the page asks nothing of any other host."""
    gr.set_static_paths([bundle.plotly_file()])
    source = f"gradio_api/file={quote(bundle.plotly_file().as_posix())}"
    return f'<script src="{source}"></script><script>{bundle.script()}</script>'


def remark(text: str, classes: str = "lens-remark", **options: Any) -> gr.HTML:
    markup = f'<div class="lens"><p class="{classes}">{html.escape(text)}</p></div>'
    return gr.HTML(markup, apply_default_css=False, elem_classes="lens-bare", **options)


def small_button(text: str, **options: Any) -> gr.Button:
    return gr.Button(text, size="md", scale=0, min_width=20 + 8 * len(text), **options)

"""The Gradio app."""

import secrets
from functools import partial
from typing import Any

import gradio as gr

from tracing.format.files import MAX_BYTES
from tracing.ui import bundle, gradio_internals
from tracing.ui.page import Page
from tracing.ui.panels import analysis
from tracing.ui.panels.bench import bench_tab
from tracing.ui.panels.compare import compare_tab
from tracing.ui.panels.learn import learn_tab
from tracing.ui.panels.main import main_panel
from tracing.ui.panels.sets import sets_tab
from tracing.ui.site import VISITOR_UPLOAD_BYTES, Site


def build_app(site: Site | None = None) -> gr.Blocks:
    site = site or Site()
    with gr.Blocks(
        title="DFlash2 Lens", analytics_enabled=False, fill_width=True, delete_cache=(600, 600)
    ) as blocks:
        page = Page(site)
        form = main_panel(page, blocks)
        analysis.scope_switch(page)
        with gr.Tab("Acceptance"):
            analysis.acceptance_tab(page)
        with gr.Tab("What if"):
            analysis.whatif_tab(page)
        with gr.Tab("Doctor"):
            analysis.doctor_tab(page)
        with gr.Tab("Compare"):
            compare_tab(page, form)
        with gr.Tab("Prompt set"):
            sets_tab(page, form)
        with gr.Tab("Learn") as tab:
            learn_tab(page, tab)
        if not site.shared:
            with gr.Tab("Benchmark") as tab:
                bench_tab(page, tab)
        with gr.Tab("Trace and export"):
            analysis.trace_tab(page)
        page.connect(blocks)
    gradio_internals.slow_idle_polling(blocks)
    # Gradio takes these at launch. Binding them here lets a bare `demo.launch()` get them too.
    blocks.launch = partial(blocks.launch, **_launch_options(site))
    return blocks


def _launch_options(site: Site) -> dict[str, Any]:
    def admits(name: str, password: str) -> bool:
        return secrets.compare_digest(password.encode(), (site.password or "").encode())

    return {
        "theme": _theme(),
        "css": bundle.styles(),
        "auth": admits if site.shared else None,
        "auth_message": "Type any name, and the password that you were given.",
        "max_file_size": VISITOR_UPLOAD_BYTES if site.shared else MAX_BYTES,
        "footer_links": [],
        "ssr_mode": False,
        "run_history": False,
        "enable_monitoring": False,
    }


def _theme() -> gr.Theme:
    """System fonts only: a web font would be a request to another host."""
    fonts = ["Inter", "Segoe UI", "system-ui", "Helvetica Neue", "Arial", "sans-serif"]
    base = gr.themes.Base(
        primary_hue="blue",
        neutral_hue="slate",
        font=fonts,
        font_mono=["ui-monospace", "monospace"],
        radius_size="md",
    )
    colours = {
        "body_background_fill": ("#f5f7fa", "#0e1218"),
        "block_background_fill": ("#ffffff", "#161b23"),
        "input_background_fill": ("#ffffff", "#161b23"),
        "button_secondary_background_fill": ("#ffffff", "#161b23"),
        "border_color_primary": ("#dbe0e8", "#2b3340"),
        "button_secondary_border_color": ("#dbe0e8", "#2b3340"),
        "button_primary_background_fill": ("#2478c8", "#2478c8"),
        "button_primary_border_color": ("#2478c8", "#2478c8"),
    }
    both = {
        f"{name}{end}": pair[i]
        for name, pair in colours.items()
        for i, end in enumerate(("", "_dark"))
    }
    sizes = {
        "input_border_width": "1px",
        "button_border_width": "1px",
        "button_medium_text_weight": "500",
        "layout_gap": "10px",
    }
    return base.set(**both, **sizes)

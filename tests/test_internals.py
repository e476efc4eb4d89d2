"""Calls past a library's public interface, and settings that a whole process shares."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gradio as gr
import pytest

from tracing.ui import gradio_internals


def test_gradios_internals_are_where_they_were_and_may_go(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    blocks = gr.Blocks(analytics_enabled=False)
    bare = SimpleNamespace()
    app = gr.routes.App.create_app(blocks)
    assert gradio_internals.slow_idle_polling(blocks)
    cookies = {"access-token-of-another-app": "a", "access-token-ours": "b", "theme": "c"}
    app.tokens["b"] = "anyone"
    assert gradio_internals.login_of(SimpleNamespace(cookies=cookies, app=app)) == "b"
    assert gradio_internals.login_of(SimpleNamespace(cookies=cookies)) == "a b"
    gradio_internals.end_login(SimpleNamespace(cookies=cookies, app=app))
    assert gradio_internals.login_of(SimpleNamespace(cookies=cookies, app=app)) == ""
    gradio_internals.end_login(SimpleNamespace(cookies=cookies))
    assert list(map(gradio_internals.is_upload, [tmp_path / "x", Path("x")])) == [True, False]

    monkeypatch.delattr(gr.utils, "get_upload_folder")
    assert not gradio_internals.slow_idle_polling(bare)
    assert not gradio_internals.is_upload(tmp_path / "x")


@pytest.mark.slow
def test_importing_and_reading_a_table_change_no_setting_of_the_process():
    code = """
import csv, gc, importlib, logging, os, pkgutil, sys, warnings
import gradio, torch, transformers.models.qwen3.modeling_qwen3
import transformers.integrations.hub_kernels as kernels
def settings():
    return (csv.field_size_limit(), dict(os.environ), gc.get_threshold(), sys.getrecursionlimit(),
            torch.get_num_threads(), torch.is_grad_enabled(), logging.root.level,
            torch.backends.cuda.cudnn_sdp_enabled(), kernels.get_kernel_hub)
before = settings()
for package in map(importlib.import_module, ("dflash2", "tracing")):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not module.name.endswith(("vllm.worker", "vllm.inspection")):
            importlib.import_module(module.name)
from tracing.request.prompt_files import parse_prompts
assert len(parse_prompts(b"prompt\\n" + b"x" * 200_000, "long.csv").requests[0].text) == 200_000
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)

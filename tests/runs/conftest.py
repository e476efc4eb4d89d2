import pytest


@pytest.fixture
def prompts(tmp_path):
    (tmp_path / "prompts.txt").write_text("one\ntwo\none\n")
    return tmp_path / "prompts.txt"


@pytest.fixture
def compile_with(monkeypatch):
    """Compiles as on CUDA, with the real Dynamo but this backend."""
    import torch

    from dflash2 import compiled, convolution, selector

    def use(backend):
        real = torch.compile
        torch.compiler.reset()
        monkeypatch.setenv("DFLASH2_COMPILE", "1")
        monkeypatch.setattr(compiled, "FAILURES", {})
        monkeypatch.setattr(torch, "compile", lambda f, **how: real(f, backend=backend, **how))
        for module, name in ((convolution, "convolve"), (selector, "pair_scores")):
            fresh = compiled.compiled_on_cuda(getattr(module, name).__wrapped__)
            monkeypatch.setattr(module, name, fresh)
        return backend

    return use


@pytest.fixture
def page_with(tmp_path, monkeypatch):
    """Opens the page of an app that was started with these options."""
    from tests.page import Page
    from tracing.request.options import resolve

    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    return lambda options, **site: Page(options=resolve(options), **site)


@pytest.fixture
def page(page_with, pair):
    return page_with(pair)

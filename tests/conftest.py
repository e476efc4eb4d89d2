import gc
import json
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import servers

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
INPUTS = Path(__file__).parent / "inputs"


def unavailable(reason):
    """Skip, except in CI, which installs everything and so allows no such skip."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")
    if item.get_closest_marker("demo"):
        from dflash2 import UserError
        from tracing.engines.fetching import fetch, is_fetched
        from tracing.engines.interface import silent
        from tracing.request.models import Models

        try:
            if not is_fetched(Models()):
                fetch(Models(), silent)
        except UserError as error:
            unavailable(f"the demo target cannot be fetched: {error}")


@pytest.fixture(scope="module", autouse=True)
def quick_garbage_collection():
    """Hide the libraries' objects from the collector, which runs at every switch of models."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DFLASH2_LENS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DFLASH2_LENS_CACHE", str(tmp_path / "tables-cache"))
    return tmp_path / "home"


@pytest.fixture
def published():
    """Reads a published config file, where the shared folder lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the published config files in ../shared/checkpoints")
    return lambda name: json.loads((SHARED / "checkpoints" / f"{name}.json").read_text())


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Points the hub client at a loopback hub of these repositories. Gives the list of requests."""
    from huggingface_hub import constants

    def serve(repositories):
        asked = []
        address = stack.enter_context(servers.hub(repositories, asked))
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        return asked

    with ExitStack() as stack:
        yield serve


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """A tiny target, and a drafter of each method, on disk."""
    import torch

    from dflash2 import save_drafter
    from tests import tiny

    root = tmp_path_factory.mktemp("models")
    tiny.target().save_pretrained(root / "target")
    tiny.tokenizer().save_pretrained(root / "target")
    for method in ("dflash2", "dflash", "dspark"):
        save_drafter(tiny.drafter(method), root / method, torch.float32)
    return root


@pytest.fixture(scope="session")
def pair(folders):
    """The options that run the tiny target with its DFlash2 drafter."""
    return {
        "target": str(folders / "target"),
        "drafter": str(folders / "dflash2"),
        "device": "cpu",
        "max_new_tokens": 12,
    }


@pytest.fixture(scope="session")
def flags(pair):
    return words_for(pair)


@pytest.fixture
def cli(capfd):
    """Runs the command in this process. Gives its output, or its error if `status` is 2.

    The output of `--json` is parsed. What the last command wrote to stderr is in `cli.notices`.
    """
    from tracing.cli.main import main

    def run(*words, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        out, err = capfd.readouterr()
        assert ended.value.code == status, out + err
        assert "Traceback" not in err
        run.notices = err
        if status == 2:
            return err
        return json.loads(out) if "--json" in words else out

    return run


@pytest.fixture(scope="session")
def agent(pair, tmp_path_factory):
    """The tiny pair, with an end token, room for tools, and a template that writes them."""
    from tests import tiny

    folder = tmp_path_factory.mktemp("agent")
    tiny.target(eos_token_id=tiny.END, max_position_embeddings=1024).save_pretrained(folder)
    tiny.tokenizer(tiny.AGENT_TEMPLATE).save_pretrained(folder)
    return {"target": str(folder), "drafter": pair["drafter"], "device": "cpu"}


@pytest.fixture
def engines():
    """The folder of llama.cpp's real output."""
    if not (SHARED / "engines").is_dir():
        pytest.skip("needs llama.cpp's output in ../shared/engines")
    return SHARED / "engines"


def slow_but(quick, values):
    """Parameters for a test, all marked slow but the one that stands for them in `make test`."""
    return [
        value if value == quick else pytest.param(value, marks=pytest.mark.slow) for value in values
    ]


def words_for(options):
    """Return the command line's flags and values for these options."""
    words = []
    for name, value in options.items():
        words += [f"--{name.replace('_', '-')}", value]
    return words


def json_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def prompts(tmp_path):
    (tmp_path / "prompts.txt").write_text("one\ntwo\none\n")
    return tmp_path / "prompts.txt"


@pytest.fixture
def compile_with(monkeypatch):
    """Compiles as on CUDA, with the real Dynamo but this backend."""
    import torch

    from dflash2.model import compiled, convolution, selector

    def use(backend):
        torch.compiler.reset()
        monkeypatch.setenv("DFLASH2_COMPILE", "1")
        monkeypatch.setattr(compiled, "FAILURES", {})
        monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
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


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A folder of four traces, whose steps give 1, 2, 3 and 4 tokens. They count as settled."""
    from tests.builders import lengths, trace
    from tracing.format import disk

    monkeypatch.setattr(disk, "SETTLED_SECONDS", 0)
    for number in range(4):
        trace(lengths([number] * 3), method="dflash").save(tmp_path / "run" / f"{number:04}.json")
    return tmp_path / "run"


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that were reduced to rows."""
    from tracing.runs.tables import shards

    names = []
    load = shards.load

    def load_and_note(path):
        names.append(path.name)
        return load(path)

    monkeypatch.setattr(shards, "load", load_and_note)
    return names

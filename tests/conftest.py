import gc
import json
import os
from contextlib import ExitStack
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
SHARED = Path(__file__).parents[2] / "shared"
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
        from tracing.engines.interface import silent
        from tracing.request.models import Models
        from tracing.runner.fetch import fetch, is_fetched

        try:
            is_fetched(Models()) or fetch(Models(), silent)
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
    """Runs the command in this process. Gives its output, or its error if `status` is 2."""
    from tracing.cli.main import main

    def run(*words, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        out, err = capfd.readouterr()
        assert ended.value.code == status, out + err
        assert "Traceback" not in err
        run.notices = err
        return err if status == 2 else json.loads(out) if "--json" in words else out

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
    return [word for key, x in options.items() for word in (f"--{key.replace('_', '-')}", x)]


def json_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path

from pathlib import Path

from tests import servers
from tests.visitor import Visitor
from tests.vllm.conftest import ARGUMENTS, engine_words


def test_the_app_runs_vllm_in_a_process_of_its_own(models, tmp_path):
    words = engine_words(ARGUMENTS)
    words += ["--target", models / "target", "--drafter", models / "dflash2", "--dtype", "float32"]
    environment = {
        "VLLM_ENABLE_V1_MULTIPROCESSING": "1",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    with servers.app(tmp_path, *words, "--engine", "vllm", "--password", "p", **environment) as app:
        steps, _, trace = Visitor(app.url, "p").ask("one", 8)
    assert (trace["run"]["engine"], trace["status"]) == ("vllm", "complete")
    assert (
        [step["scores"] for step in steps] == [step["scores"] for step in trace["steps"][:8]] != []
    )

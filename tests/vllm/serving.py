"""A real `vllm serve` on loopback, started by the documented line."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests.servers import free_port, wait_for
from tests.vllm.conftest import SMALL_MACHINE

KEY, ROOT = "a-key-for-this-test", Path(__file__).parents[2]


def documented(start):
    """The words of the command in docs/vllm.md that begins so."""
    text = (ROOT / "docs" / "vllm.md").read_text(encoding="utf-8").replace("\\\n", " ")
    return shlex.split(next(line for line in text.splitlines() if line.startswith(start)))


@contextmanager
def serving(python, models, home, *more, tapped=True, **variables):
    """With the tiny models, away from the checkout. Its log is `log` in `home`."""
    port, log, words = free_port(), home / "log", documented("vllm serve")
    shutil.copy(ROOT / "tests" / "vllm" / "cpu_shim.py", home)
    place = words.index("--speculative-config") + 1
    own = {"model": str(models / "dflash2"), "num_speculative_tokens": 3}
    words[place] = json.dumps(json.loads(words[place]) | own)
    words[words.index("$VLLM_API_KEY")] = KEY
    words[:3] = [python, "-m", "vllm.entrypoints.cli.main", "serve", str(models / "target")]
    words = words if tapped else words[: words.index("--worker-extension-cls")]
    words += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32", *more]
    for key, value in (SMALL_MACHINE | {"max_num_batched_tokens": 128}).items():
        text = value.removeprefix("tests.vllm.") if isinstance(value, str) else json.dumps(value)
        words += [f"--{key.replace('_', '-')}", *([] if value is True else [text])]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "VLLM_ENABLE_V1_MULTIPROCESSING": "1"}
    environment |= {"PYTHONPATH": str(home)} | variables
    with log.open("w") as file:
        process = subprocess.Popen(
            words, cwd=home, env=environment, stdout=file, stderr=file, start_new_session=True
        )
    try:
        wait_for(port, process, log, seconds=600)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def post(url, body, **headers):
    headers |= {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))

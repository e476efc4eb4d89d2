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

KEY = "a-key-for-this-test"
ROOT = Path(__file__).parents[2]


def documented(start):
    """The words of the command in docs/vllm.md that begins so."""
    text = (ROOT / "docs" / "vllm.md").read_text(encoding="utf-8").replace("\\\n", " ")
    return shlex.split(next(line for line in text.splitlines() if line.startswith(start)))


@contextmanager
def serving(python, models, home, *flags, tapped=True, speculative=None, **variables):
    """Serve the tiny models from `home`, away from the checkout, and yield the address.

    `speculative` has more keys for its speculative config. Its log is `log` in `home`.
    """
    port = free_port()
    log = home / "log"
    words = documented("vllm serve")
    shutil.copy(ROOT / "tests" / "vllm" / "cpu_shim.py", home)
    place = words.index("--speculative-config") + 1
    tiny_drafter = {"model": str(models / "dflash2"), "num_speculative_tokens": 3}
    words[place] = json.dumps(json.loads(words[place]) | tiny_drafter | (speculative or {}))
    words[words.index("$VLLM_API_KEY")] = KEY
    words[:3] = [python, "-m", "vllm.entrypoints.cli.main", "serve", str(models / "target")]
    if not tapped:
        words = words[: words.index("--worker-extension-cls")]
    words += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32", *flags]
    for key, value in (SMALL_MACHINE | {"max_num_batched_tokens": 128}).items():
        words.append(f"--{key.replace('_', '-')}")
        if isinstance(value, str):
            words.append(value.removeprefix("tests.vllm."))  # the shim was copied to `home`
        elif value is not True:
            words.append(json.dumps(value))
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

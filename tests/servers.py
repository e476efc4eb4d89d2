"""Servers that tests start on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(port, process, log, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and process.poll() is None:
        try:
            return socket.create_connection(("127.0.0.1", port)).close()
        except OSError:
            time.sleep(0.2)
    raise AssertionError(f"The server did not start:\n{log.read_text()[-4000:]}")


@contextmanager
def app(folder, *words, **environment):
    """The real command. Gives the process, with the page's address as `url`."""
    port, log = free_port(), folder / "log"
    places = {"DFLASH2_LENS_HOME": str(folder / "home"), "GRADIO_TEMP_DIR": str(folder / "uploads")}
    command = [sys.executable, "-m", "tracing.cli", "serve", "--port", str(port), *map(str, words)]
    with log.open("w") as file:
        process = subprocess.Popen(
            command, env=os.environ | places | environment, stdout=file, stderr=file
        )
    try:
        wait_for(port, process, log)
        process.url = f"http://127.0.0.1:{port}"
        yield process
    finally:
        for child in psutil.Process(process.pid).children(recursive=True):
            child.kill()
        process.kill()
        process.wait()
    text = log.read_text()  # vLLM logs a traceback for each optional package that it lacks
    assert text.count("Traceback") <= text.count("failed to import"), text[-3000:]

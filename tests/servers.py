"""Servers that tests start on loopback."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import psutil

_COMMIT = "c" * 40  # of every repository on the loopback hub


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(port, process, log, seconds=900):
    """Wait until a server listens on the port. If it never does, fail with the end of its log."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and process.poll() is None:
        try:
            return socket.create_connection(("127.0.0.1", port)).close()
        except OSError:
            time.sleep(0.2)
    raise AssertionError(f"The server did not start:\n{log.read_text()[-4000:]}")


def hub(repositories, asked=None):
    """Serve enough of the Hugging Face hub for its real client.

    `repositories` is {name: {path: bytes}}, each a model, a data set and a kernel at once. The
    list `asked` gains the address of every request.
    """
    routes = {}
    for name, files in repositories.items():
        routes |= _repository_routes(name, files)
        routes |= _kernel_routes(name, files)
    return static(routes, asked, {"X-Repo-Commit": _COMMIT})


def _repository_routes(name, files):
    """Return a repository's revision, list of files and files, as each kind of repository."""
    revision = {"id": name, "sha": _COMMIT}
    tree = [
        {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for path, data in files.items()
    ]
    routes = {}
    for kind, prefix in (("datasets", "/datasets"), ("models", ""), ("kernels", "/kernels")):
        routes[f"/api/{kind}/{name}/revision/main"] = json.dumps(revision).encode()
        routes[f"/api/{kind}/{name}/tree/{_COMMIT}"] = json.dumps(tree).encode()
        for path, data in files.items():
            routes[f"{prefix}/{name}/resolve/{_COMMIT}/{path}"] = data
    return routes


def _kernel_routes(name, files):
    """Return what only a kernel is asked for: its versions, its builds and its publisher."""
    branches = [
        {"name": f"v{n}", "ref": f"refs/heads/v{n}", "targetCommit": _COMMIT} for n in range(9)
    ]
    builds = {path.rpartition("/")[0] for path in files if path.startswith("build/")}
    publisher = name.partition("/")[0]
    answers = {
        f"/api/kernels/{name}/refs": {"branches": branches, "converts": [], "tags": []},
        f"/api/kernels/{name}/tree/{_COMMIT}/build": [
            {"type": "directory", "path": path, "oid": _COMMIT} for path in builds
        ],
        f"/api/organizations/{publisher}/overview": {"trustedKernelPublisher": True},
    }
    return {route: json.dumps(answer).encode() for route, answer in answers.items()}


@contextmanager
def static(routes, asked=None, headers=None):
    """Serves {path: bytes}, and gives its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if asked is not None:
                asked.append(self.path)
            if (body := routes.get(unquote(self.path.partition("?")[0]))) is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            for header in (headers or {}).items():
                self.send_header(*header)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def app(folder, *words, port=None, start=("-m", "tracing.cli", "serve"), **environment):
    """Start the app by its real command, and yield the process, with its address as `url`.

    `start` is what Python is to run.
    """
    port = port or free_port()
    log = folder / "log"
    folder.mkdir(exist_ok=True)
    places = {
        "DFLASH2_LENS_HOME": str(folder / "home"),
        "GRADIO_TEMP_DIR": str(folder / "uploads"),
        "DFLASH2_LENS_CACHE": str(folder / "cache"),
    }
    command = [sys.executable, *start, "--port", str(port), *map(str, words)]
    with log.open("w") as file:
        process = subprocess.Popen(
            command, env=os.environ | places | environment, stdout=file, stderr=file
        )
    try:
        wait_for(port, process, log)
        process.port = port
        process.url = f"http://127.0.0.1:{port}"
        yield process
    finally:
        if process.poll() is None:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.wait()
    text = log.read_text()  # vLLM logs a traceback for each optional package that it lacks
    assert text.count("Traceback") <= text.count("failed to import"), text[-3000:]

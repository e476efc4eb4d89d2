"""A stand-in for a stock server, which misbehaves as a test tells it to."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.conftest import json_lines
from tracing.features.servers import retries

TIMINGS = {"predicted_n": 9, "draft_n": 8, "draft_n_accepted": 6}
ANSWER = {"choices": [{"message": {"content": "Yes."}}], "timings": TIMINGS}


@dataclass
class Reply:
    status: int = 200
    body: object = field(default_factory=lambda: ANSWER)  # JSON, or bytes
    headers: dict = field(default_factory=dict)
    fault: str = ""  # "hang", "cut", or "exit" for a server that then ends


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        listing = {"data": [{"id": name} for name in self.server.models]}
        usual = Reply(200, listing) if self.path == "/v1/models" else Reply(404, {})
        self.send(self.next_reply(self.path, usual))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body.get("prompt") or body.get("input") or body["messages"][-1]["content"]
        self.server.routes.append(self.path)
        self.server.bodies.append(body)
        self.server.prompts.append(prompt)
        self.send(self.next_reply(str(prompt), Reply()))

    def next_reply(self, key, usual):
        """A list in `replies` is used up, and a single reply is given every time."""
        planned = self.server.replies.get(key) or usual
        return planned.pop(0) if isinstance(planned, list) else planned

    def send(self, reply):
        if reply.fault == "hang":
            self.server.over.wait()
            return
        if reply.fault == "exit":
            self.server.shutdown()
            self.server.socket.close()
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data[:20] if reply.fault == "cut" else data)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def stock():
    """Answers as llama.cpp does, except for the prompts and routes in its `replies`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.models = ["served"]
        server.replies = {}
        server.routes = []
        server.bodies = []
        server.prompts = []
        server.over = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    """The seconds of each pause between tries. No time passes."""
    taken = []
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


@pytest.fixture
def collect(stock, cli, log, pauses, tmp_path):
    """Collects answers to some rows from `stock` into `log`."""

    def run(rows, *words, status=0):
        file = json_lines(tmp_path / "prompts.jsonl", rows)
        words = ["--server", stock.url, "--prompts", file, "--out", log, *words]
        return cli("trace", *words, status=status)

    return run


def rows_in(log):
    return [json.loads(line) for line in log.read_text().splitlines()]

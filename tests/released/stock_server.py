"""A stand-in for a server that has no tracing route."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.routes_asked.append(self.path)
        if self.path == "/v1/models":
            self.reply(200, {"data": [{"id": "target"}]})
        else:
            self.reply(404, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        self.server.prompts_asked.append(prompt)
        if prompt in self.server.responses:
            self.reply(200, self.server.responses[prompt])
        else:
            self.reply(self.server.failure, {"error": {"message": "No answer."}})

    def reply(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def stock_server(responses, failure=500):
    """Serve {last message: response} on loopback. Any other prompt gets the status `failure`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.responses = responses
        server.failure = failure
        server.routes_asked = []
        server.prompts_asked = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def responses_in(log):
    """Return the responses in a log file, as `stock_server` takes them."""
    rows = map(json.loads, log.read_text().splitlines())
    return {row["request"]["messages"][-1]["content"]: row["response"] for row in rows}

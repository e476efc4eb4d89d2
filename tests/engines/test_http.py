"""Calls to a server, against stand-ins on this machine."""

import os
import socket
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dflash2.errors import UserError
from tracing.engines.server import Refused, Server
from tracing.request.models import Models

PATIENCE = 10  # seconds to wait for what should happen at once


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "VLLM_API_KEY":
            monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """Starts a stand-in that calls `respond(handler)` for every request, and gives its address."""
    with ExitStack() as stack:

        def start(respond):
            class Handler(BaseHTTPRequestHandler):
                def do_GET(self):
                    self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                    respond(self)

                do_POST = do_GET

                def log_message(self, *arguments):
                    pass

            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start


def send(handler, body, status=200, headers=None):
    handler.send_response(status)
    for name, value in (headers or {}).items():
        handler.send_header(name, value)
    handler.end_headers()
    handler.wfile.write(body)


def client(address, **options):
    return Server(Models(server=address, **options))


def test_lines_come_as_they_are_sent_and_split_only_at_newlines(serve):
    first_was_read = threading.Event()
    in_time = []
    second = '"a\u2028b\x85é"'.encode()

    def respond(handler):
        send(handler, b"1\n" + second[:3])  # which ends inside a character
        in_time.append(first_was_read.wait(PATIENCE))
        handler.wfile.write(second[3:] + b"\n3")

    lines = client(serve(respond)).json_lines("/", {})
    assert next(lines) == 1
    first_was_read.set()
    assert list(lines) == ["a\u2028b\x85é", 3]
    assert in_time == [True]


def test_closing_the_lines_hangs_up(serve):
    hung_up = threading.Event()

    def respond(handler):
        send(handler, b"1\n")
        if handler.rfile.read(1) == b"":
            hung_up.set()

    lines = client(serve(respond)).json_lines("/", {})
    assert next(lines) == 1
    assert not hung_up.is_set()
    lines.close()
    assert hung_up.wait(PATIENCE)


def test_a_stream_that_falls_silent_times_out(serve):
    def respond(handler):
        send(handler, b"1\n")
        handler.rfile.read(1)  # until the client gives up

    with pytest.raises(UserError, match=r"sent nothing for 0\.5 s, so it timed out"):
        list(client(serve(respond), timeout=0.5).json_lines("/", {}))


@pytest.mark.parametrize(
    "respond",
    [
        lambda handler: None,
        lambda handler: handler.wfile.write(b"no HTTP\r\n\r\n"),
        lambda handler: send(handler, b'1\n{"tok'),
        lambda handler: send(handler, b"2\r\n1\n\r\n9\r\n2", 200, {"Transfer-Encoding": "chunked"}),
    ],
    ids=["no answer", "no HTTP", "a cut line", "a cut chunk"],
)
def test_a_broken_connection_is_one_line(respond, serve):
    with pytest.raises(UserError, match=r"^The connection to the server broke: .+\.$"):
        list(client(serve(respond)).json_lines("/", {}))


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (400, b'{"error": {"message": "too\\nlong"}}', "too long"),
        (400, b'{"message": "no such model"}', "no such model"),
        (501, b'{"error": "no taps"}', "no taps"),
        (404, b'{"detail": "Not Found"}', "Not Found"),
        (503, b'{"error": ""}', "The server answered 503 Service Unavailable. See its log."),
        (401, b"", "The server refused the API key. Put the right one in VLLM_API_KEY."),
        (502, b"<html>", "The server answered 502 Bad Gateway. See its log."),
        (500, b"[]", "The server answered 500 Internal Server Error. See its log."),
    ],
)
def test_a_refusal_has_its_status_and_the_servers_words(status, body, message, serve):
    with pytest.raises(Refused) as refusal:
        client(serve(lambda handler: send(handler, body, status))).text("/")
    assert (refusal.value.status, str(refusal.value)) == (status, message)


def test_a_server_that_is_not_running_cannot_be_reached():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(UserError, match=r"cannot be reached \(.+\)\. Check that it is running"):
            client(address).text("/")


@pytest.mark.parametrize("address", ["http://127.0.0.1:port", "http://[::1"])
def test_a_malformed_url_is_one_line(address):
    with pytest.raises(UserError, match=r"^\S+ cannot be reached \(.+\)\. Check that it is"):
        client(address).text("/")


def test_any_text_can_be_sent(serve):
    echo = serve(lambda handler: send(handler, handler.body))
    assert client(echo).json("/", {"text": "é\ud83d"}) == {"text": "é\ud83d"}


def test_the_api_key_does_not_follow_a_redirect_to_another_server(serve, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "secret\r")  # as a file with Windows line ends gives it
    keys = []

    def answer(handler):
        keys.append(handler.headers["Authorization"])
        send(handler, b"moved here")

    def redirect(handler):
        keys.append(handler.headers["Authorization"])
        send(handler, b"", 302, {"Location": elsewhere})

    elsewhere = serve(answer)
    assert client(serve(redirect)).text("/") == "moved here"
    assert keys == ["Bearer secret", None]


def test_the_environment_chooses_the_proxy(serve, monkeypatch):
    address = serve(lambda handler: send(handler, b"direct"))
    proxy = serve(lambda handler: send(handler, f"proxied {handler.path}".encode()))
    assert client(address).text("/route") == "direct"
    for spelling in (proxy, proxy.removeprefix("http://")):
        monkeypatch.setenv("http_proxy", spelling)
        assert client(address).text("/route") == f"proxied {address}/route"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert client(address).text("/route") == "direct"

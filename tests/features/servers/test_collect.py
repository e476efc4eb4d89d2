"""`trace --server` on a server with no tracing route. The real vLLM's is in tests/vllm."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.conftest import INPUTS, json_lines
from tracing.request.prompt_files import read_prompts


@pytest.fixture
def stock():
    """Answers as llama.cpp does, but hangs, cuts or refuses on a prompt that says so."""
    asked, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200 if self.path == "/v1/models" else 404, {"data": [{"id": "served"}]})

        def do_POST(self):
            asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            wish = asked[-1].get("prompt") or asked[-1]["messages"][-1]["content"]
            timings = {"predicted_n": 9, "draft_n": 8, "draft_n_accepted": 6}
            if wish == "hang" and server.faulty:
                over.wait()
            elif wish == "refuse":
                self.reply(400, {"error": {"message": "too\nlong"}})
            else:
                answer = {"choices": [{"message": {"content": "Yes."}}], "timings": timings}
                self.reply(200, answer, 20 if wish == "cut" and server.faulty else None)

        def reply(self, status, value, sent=None):
            self.send_response(status)
            self.send_header("Content-Length", len(json.dumps(value)))
            self.end_headers()
            self.wfile.write(json.dumps(value).encode()[:sent])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        server.asked, server.faulty = asked, True
        server.words = ["trace", "--server", f"http://127.0.0.1:{server.server_port}"]
        yield server
        over.set()
        server.shutdown()


def test_it_collects_a_log_that_reads_back_as_the_same_requests(stock, cli, tmp_path):
    names = ("tool-call.jsonl", "request-options.jsonl", "categories.jsonl")
    file = tmp_path / "x.jsonl"
    file.write_text("".join((INPUTS / name).read_text() for name in names))
    printed = cli(*stock.words, "--prompts", file, "--out", tmp_path / "o", "--drafter", "d/d")
    log = tmp_path / "o" / "log.jsonl"
    assert f"replay --prompts {log} --target TARGET --drafter d/d --out" in printed
    assert cli("show", tmp_path / "o", "--json")["acceptance_length"] == 4
    again = read_prompts(log)
    originals = read_prompts(file)
    assert len(again) == 6 and [m.content for m in again[3].messages][1:] == [
        "Yes.",
        "Now make them rhyme.",
    ]
    for ours, original in zip(again[:3], originals, strict=False):
        for name in ("messages", "tools", "template_args", "not_honoured"):
            assert getattr(ours, name) == getattr(original, name)
        assert ours.options.items() >= original.options.items()
    assert again[2].tags["category"] == "writing" and stock.asked[1]["response_format"]
    assert (stock.asked[0]["temperature"], stock.asked[0]["min_p"]) == (0, 0)


@pytest.mark.parametrize(("fault", "line"), [("hang", "nothing for 0.5 seconds"), ("cut", "broke")])
def test_a_hung_or_cut_server_gives_one_line_and_the_log_resumes(fault, line, stock, cli, tmp_path):
    file, log = json_lines(tmp_path / "x.jsonl", ["one", fault, "three"]), tmp_path / "log.jsonl"
    words = [*stock.words, "--prompts", file, "--out", log, "--timeout", 0.5]
    notice, error = cli(*words, status=2).splitlines()
    assert line in error and "collected as a log" in notice
    log.write_bytes(log.read_bytes() + b'{"request": {"mo')
    stock.faulty = False
    cli(*words, "--timeout", 60)
    assert [request.text for request in read_prompts(log)] == ["one", fault, "three"]
    assert len(stock.asked) == 4
    assert "other requests" in cli(*words, "--temperature", 1, status=2)


def test_refusals_are_named_and_other_files_are_left_alone(stock, cli, tmp_path):
    file = json_lines(tmp_path / "x.jsonl", ["refuse", "two"])
    error = cli(*stock.words, "--prompts", file, "--out", tmp_path / "o", status=2)
    assert "Prompt 1 was refused: too long" in error and "the rest are saved" in error
    assert "Drop --block-size" in cli(
        *stock.words, "--prompt", "a", "--out", file, "--block-size", 2, status=2
    )
    assert "holds something else" in cli(*stock.words, "--prompt", "a", "--out", file, status=2)
    assert file.read_text() == '"refuse"\n"two"\n'

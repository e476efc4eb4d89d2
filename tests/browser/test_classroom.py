"""A shared app, with a tiny target."""

import os
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from playwright.sync_api import expect

from tests import servers
from tests.browser.actions import finish, press, run, tab
from tests.visitor import Visitor

PASSWORD, CAP = "a class's password", 400


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("class")


@pytest.fixture(scope="module")
def app(folder, flags):
    with servers.app(
        folder, *flags, "--max-new-tokens", CAP, DFLASH2_LENS_PASSWORD=PASSWORD
    ) as process:
        yield process


def test_thirty_visitors_at_once(app, folder):
    def visit(prompt):
        visitor = Visitor(app.url, PASSWORD)
        with visitor.heartbeat:
            steps, places, trace = visitor.ask(prompt, 24)
        assert (trace["prompt"]["text"], trace["status"]) == (prompt, "complete")
        assert [step["scores"] for step in steps] == [step["scores"] for step in trace["steps"]]
        assert places == sorted(places, reverse=True)
        return max(places, default=0)

    memory, places = [], []
    for wave in range(int(os.environ.get("WAVES", 3))):
        with ThreadPoolExecutor(30) as pool:
            places += pool.map(visit, [f"visitor {n} of wave {wave}" for n in range(30)])
        time.sleep(1.5)
        memory.append(psutil.Process(app.pid).memory_info().rss >> 20)
    print("resident MiB after each wave:", memory)
    assert max(places) >= 20
    assert memory[-1] - memory[1] < 40  # keeping a wave's traces would take over 50 MiB
    assert not [path for path in folder.rglob("*") if path.is_file() and path.name != "log"]
    assert "visitor" not in (folder / "log").read_text()


def test_a_closed_tab_frees_its_place(app):
    visitors = [Visitor(app.url, PASSWORD) for _ in range(4)]
    jobs = [visitor.act("run", Prompt="long")["job"] for visitor in visitors]
    assert "already running" in visitors[3].act("run", Prompt="again")["text"]
    for visitor in visitors[:3]:
        visitor.heartbeat.close()
    while "no longer" not in visitors[2].poll(jobs[2])["text"]:
        pass
    assert visitors[3].poll(jobs[3]).get("place", 0) <= 1
    visitors[3].heartbeat.close()


def test_visitors_are_limited(app):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{app.url}/config")
    stranger = Visitor(app.url, PASSWORD)
    stranger.opener = urllib.request.build_opener()  # no cookie
    with pytest.raises(urllib.error.HTTPError, match="401"):
        stranger.act("run", Prompt="x")
    visitor = Visitor(app.url, PASSWORD)
    labels = {part.get("label") for part in visitor.parts.values()}
    assert not labels & {
        "Target",
        "vLLM server",
        "Drafter overrides, one a line",
        "Saved runs",
        "Device",
    }
    assert (
        f"capped at {CAP}" in visitor.act("run", **{"Prompt": "x", "New tokens": CAP + 1})["text"]
    )
    assert "4,000 characters" in visitor.act("run", Prompt="x" * 4001)["text"]
    assert "No trace is open" in visitor.act("save")["text"]


@pytest.mark.browser
def test_a_visitor_logs_in_and_runs(app, visit):
    page = visit(app.url, ready="input[type=password]")
    page.locator("input[type=text]").fill("anyone")
    page.locator("input[type=password]").fill(PASSWORD)
    press(page, "Login")
    expect(page.locator(".lens-plot svg").first).to_be_visible()
    press(page, "Settings")
    page.get_by_label("New tokens").fill("10")
    run(page, "Mine")
    finish(page, "Mine")
    expect(page.locator(".lens-step")).to_have_count(9)
    tab(page, "Learn")
    press(page, "Time this computer")
    expect(page.locator(".lens-status")).to_contain_text("tokens a second plainly")

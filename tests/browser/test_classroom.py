"""A shared app, with a tiny target."""

import os
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from playwright.sync_api import expect

from tests import servers
from tests.browser.actions import answer, message, press, seen, settings, shows, tab
from tests.visitor import Refused, Visitor
from tracing.bundled.gallery import example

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
    visitors = [Visitor(app.url, PASSWORD) for _ in range(30)]

    def visit(visitor, prompt):
        steps, places, trace = visitor.ask(prompt, 24)
        assert (trace["prompt"]["text"], trace["status"]) == (prompt, "complete")
        assert [step["scores"] for step in steps] == [step["scores"] for step in trace["steps"][:8]]
        assert places == sorted(places, reverse=True)
        return max(places, default=0)

    memory, places, waves = [], [], int(os.environ.get("WAVES", 3))
    for wave in range(waves):
        with ThreadPoolExecutor(30) as pool:
            places += pool.map(visit, visitors, [f"visitor {n} of wave {wave}" for n in range(30)])
        memory.append(psutil.Process(app.pid).memory_info().rss >> 20)
    print("resident MiB after each wave:", memory)
    assert max(places) >= 20
    assert memory[-1] - memory[1] < 40  # keeping a wave's traces unzipped would take over 50 MiB
    own = [run["name"] for run in visitors[7].call("runs")["saved"]]
    assert own == [f"visitor 7 of wave {wave}" for wave in reversed(range(waves))]
    with pytest.raises(Refused, match="not here"):
        visitors[8].call("trace", scope=visitors[7].call("runs")["saved"][0]["id"])
    assert not [path for path in folder.rglob("*") if path.is_file() and path.name != "log"]
    assert "visitor" not in (folder / "log").read_text()


def test_a_person_holds_one_place_and_can_free_it(app):
    visitors = [Visitor(app.url, PASSWORD) for _ in range(4)]
    jobs = [visitor.run("long") for visitor in visitors]
    assert visitors[3].run("long")["id"] == jobs[3]["id"]
    with pytest.raises(Refused, match="running already"):
        visitors[3].run("again")
    visitors[0].call("stop", id=jobs[3]["id"])  # not theirs
    for visitor, job in zip(visitors[:3], jobs, strict=False):
        visitor.call("stop", id=job["id"])
    last = visitors[3].call("job")
    assert (last["place"] or 0) <= 1 and not last["stopping"]
    visitors[3].call("stop", id=jobs[3]["id"])


def test_visitors_are_limited(app, tmp_path):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{app.url}/config")
    stranger = Visitor(app.url, PASSWORD)
    stranger.opener = urllib.request.build_opener()  # no cookie
    with pytest.raises(urllib.error.HTTPError, match="401"):
        stranger.run("x")
    visitor, private = Visitor(app.url, PASSWORD), example("code").save(tmp_path / "private.json")
    assert not {"target", "server", "overrides", "device"} & visitor.form["defaults"].keys()
    for attempt, refusal in (
        (lambda: visitor.run("x", max_new_tokens=CAP + 1), f"capped at {CAP}"),
        (lambda: visitor.run("x" * 4001), "4,000 characters"),
        (lambda: visitor.run("x", target="other"), "Reload"),
        (lambda: visitor.run("x", drafter="other"), "listed pairs"),
        (lambda: visitor.call("probe", scope="example-code"), "Only the app's owner"),
        (lambda: visitor.call("open_traces", paths=[str(private)]), "did not arrive"),
    ):
        with pytest.raises(Refused, match=refusal):
            attempt()
    assert private.exists()


@pytest.mark.browser
def test_a_visitor_logs_in_runs_and_reloads(app, visit):
    page = visit(app.url, ready="input[type=password]")
    page.locator("input[type=text]").fill("anyone")
    page.locator("input[type=password]").fill(PASSWORD)
    press(page, "Login")
    expect(seen(page, ".lens-lattice")).to_have_count(1)
    settings(page, New_tokens=10)
    answer(page, "Mine")
    page.reload()
    shows(page, "Mine")
    expect(page.locator(".lens-inspect .lens-step")).to_have_count(9)
    tab(page, "Learn")
    press(page, "When it pays")
    press(page, "Time this computer")
    expect(message(page)).to_contain_text("tokens a second plainly")
    expect(seen(page, ".lens-extra")).to_contain_text("measured just now")

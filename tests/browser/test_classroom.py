"""A shared app, with a tiny target."""

import gzip
import os
import re
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from dflash2 import UserError
from tests import servers
from tests.browser.actions import press, run, seen, settings, shows, sign_in
from tests.visitor import Refused, Visitor
from tracing.bundled.gallery import example
from tracing.format.trace import dumps
from tracing.ui import door
from tracing.ui.app import build_app
from tracing.ui.site import MOST_VISITORS, VISITOR_RUNS, VISITOR_UPLOAD_BYTES, Site
from tracing.ui.workspace import People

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


@pytest.mark.slow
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
    saved_names = [run["name"] for run in visitors[7].call("runs")["saved"]]
    assert saved_names == [f"visitor 7 of wave {wave}" for wave in reversed(range(waves))]
    with pytest.raises(Refused, match="not here"):
        visitors[8].call("trace", scope=visitors[7].call("runs")["saved"][0]["id"])
    written = [path for path in folder.rglob("*") if path.is_file() and path.name != "log"]
    assert [path for path in written if path.parent.name != "weights"] == []  # the target's hash
    assert "visitor" not in (folder / "log").read_text()


@pytest.mark.slow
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
    visitor = Visitor(app.url, PASSWORD)
    private = example("code").save(tmp_path / "private.json")
    assert not {"target", "server", "overrides", "device"} & visitor.form["defaults"].keys()
    for attempt, refusal in (
        (lambda: visitor.run("x", max_new_tokens=CAP + 1), f"from 1 to {CAP} in this app"),
        (lambda: visitor.run("x" * 4001), "4,000 characters"),
        (lambda: visitor.run("x", target="other"), "Reload"),
        (lambda: visitor.run("x", drafter="other"), "listed pairs"),
        (lambda: visitor.call("probe", scope="example-code"), "Only the app's owner"),
        (lambda: visitor.call("open_traces", paths=[str(private)]), "did not arrive"),
    ):
        with pytest.raises(Refused, match=refusal):
            attempt()
    assert private.exists()


def test_every_text_counts_toward_the_cap(app):
    visitor, long = Visitor(app.url, PASSWORD), "x" * 4001
    settings = visitor.form["defaults"]
    turns = [{"role": long, "content": ""}], [{"role": "user", "content": ""}] * 1001
    for given in (
        *({"settings": settings | {name: long}} for name in ("system", "reasoning", "stop")),
        {"settings": settings | {"seed": "0" * 4001}},
        {"tools": [{"name": long}]},
        *({"earlier": earlier} for earlier in turns),
    ):
        with pytest.raises(Refused, match="4,000 characters"):
            visitor.call("run", **{"text": "x", "earlier": [], "settings": settings} | given)
    with pytest.raises(urllib.error.HTTPError, match="413"):
        visitor.call("exact", scope="example-code", more="x" * 140_000)


@pytest.mark.slow
def test_a_greedy_visitor_among_thirty_takes_only_a_share(flags, tmp_path):
    zipped = gzip.compress(dumps(example("japanese")))
    bomb = gzip.compress(b'{"' + b" " * (30 << 20))
    with servers.app(tmp_path, *flags, DFLASH2_LENS_PASSWORD=PASSWORD) as app:
        greedy, *others = [Visitor(app.url, PASSWORD) for _ in range(30)]
        first = [visitor.ask("before", 4)[2] for visitor in others]
        server = psutil.Process(app.pid)
        refusals = Counter()
        places = []
        before, memory = server.memory_info().rss, []

        def grab(number):
            try:
                if number % 4:
                    places.append(greedy.run(f"more {number}", max_new_tokens=8)["place"] or 0)
                else:
                    path = greedy.upload(f"{number}.json.gz", zipped if number % 40 else bomb)
                    greedy.call("reports", scope=greedy.call("open_traces", paths=[path])[0])
            except (Refused, urllib.error.URLError) as error:
                refusals[re.sub(r"^\d+\S+", "", str(error))[:40]] += 1
            memory.append(server.memory_info().rss)

        with ThreadPoolExecutor(16) as tabs, ThreadPoolExecutor(29) as room:
            grabbed = tabs.map(grab, range(320))
            answers = list(room.map(lambda visitor: visitor.ask("during", 12), others))
            list(grabbed)
        stored = sum(x.stat().st_size for x in (tmp_path / "uploads").rglob("*") if x.is_file())
        grown = (max(memory) - before) >> 20
        print(f"{dict(refusals)}; {stored >> 20} MiB on disk; memory grew by {grown} MiB")
        assert {trace["status"] for trace in (*first, *(x[2] for x in answers))} == {"complete"}
        assert max(place for _, visitor_places, _ in answers for place in visitor_places) <= 30
        assert max(places) <= 30
        for visitor in others:
            assert [run["name"] for run in visitor.call("runs")["saved"]] == ["during", "before"]
        assert len(greedy.call("runs")["saved"]) <= VISITOR_RUNS
        assert 0 < stored <= 2 * VISITOR_UPLOAD_BYTES and grown < 500
        assert any("running already" in text for text in refusals)


def test_an_upload_that_is_never_opened_goes(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setattr(door, "UPLOAD_SWEEP_SECONDS", 0.1)
    monkeypatch.setattr(door, "UPLOAD_AGE_SECONDS", 2)
    blocks = build_app(Site(password=PASSWORD))
    _, url, _ = blocks.launch(server_port=servers.free_port(), prevent_thread_lock=True, quiet=True)
    try:
        copy = Path(Visitor(url.rstrip("/"), PASSWORD).upload("left.json", b"{}"))
        assert copy.exists()
        while copy.exists() and time.time() - copy.parent.stat().st_mtime < 60:
            time.sleep(0.1)
        assert not copy.exists()
    finally:
        blocks.close()


def test_newcomers_push_no_ones_runs_out():
    people = People(Site(password=PASSWORD))
    for number in range(MOST_VISITORS - 1):
        people.workspace(str(number)).store.save(example("plain"), "mine", "id")
    for number in range(3):  # these hold nothing, so each may take the last one's place
        last = people.workspace(f"new {number}")
    last.store.save(example("plain"), "mine", "id")
    with pytest.raises(UserError, match="The app is full"):
        people.workspace("one more")
    assert people.workspace("0").store.saved()


@pytest.mark.slow
@pytest.mark.browser
def test_a_visitor_signs_in_loses_the_network_and_signs_out(app, visit):
    page = visit(app.url, ready="input[type=password]")
    namesake = Visitor(app.url, PASSWORD)
    for given, problem in ((("  ", PASSWORD), "Type a name"), (("x", "wrong"), "not the password")):
        sign_in(page, *given)
        expect(page.get_by_role("alert")).to_contain_text(problem)
    sign_in(page, "x", PASSWORD)
    expect(seen(page, ".lens-lattice")).to_have_count(1)
    settings(page, New_tokens=CAP)
    run(page, "Mine")
    expect(page.locator(".lens-job")).to_be_visible()
    page.context.set_offline(True)
    expect(page.locator(".lens-connection")).to_contain_text("does not answer")
    page.wait_for_timeout(4000)
    page.context.set_offline(False)
    shows(page, "Mine")
    page.reload()
    shows(page, "Mine")
    expect(seen(page, ".lens-notices")).to_have_count(0)
    press(page, "More")
    press(page, "Inside the drafter")
    expect(seen(page, ".lens-inside")).to_contain_text("this app cannot work them out")
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Sign out")
    sign_in(page, "x", PASSWORD)
    expect(seen(page, ".lens-problem")).to_have_count(0)
    expect(seen(page, ".lens-history")).not_to_contain_text("Mine")
    assert namesake.call("site")

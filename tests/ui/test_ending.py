"""A real app that gets a signal in mid-job keeps what Stop would, and ends without a complaint."""

import signal
import time
from contextlib import contextmanager

import pytest

import tracing
from tests import servers
from tests.conftest import ROOT
from tests.visitor import Visitor
from tracing.runs import library

pytestmark = pytest.mark.slow

# The command, with a loader or a fourth step that never returns from PyTorch.
STUCK = """
import itertools, torch
from dflash2.loading.target_loader import TargetLoader
from tracing.cli.main import main
from tracing.engines import pytorch

def forever(*arguments, **options):
    while True:
        torch.ones(300, 300) @ torch.ones(300, 300)

def stuck_run(*arguments, run=pytorch.TransformersEngine.run):
    yield from itertools.islice(run(*arguments), 4)
    forever()

{patch}
main()
"""
IN_A_STEP = ("-c", STUCK.format(patch="pytorch.TransformersEngine.run = stuck_run"))
WHILE_LOADING = ("-c", STUCK.format(patch="TargetLoader.load = forever"))
COMMAND = ("-m", "tracing.cli")


@pytest.fixture
def started(flags, tmp_path):
    """Starts an app whose library is this test's, and gives its process and its page."""

    @contextmanager
    def start(how):
        # A shell starts a background job with Ctrl-C ignored, which the app would inherit.
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with servers.app(tmp_path, *flags, "--max-new-tokens", 480, start=how) as app:
                yield app, Visitor(app.url)
        finally:
            signal.signal(signal.SIGINT, earlier)
        assert "terminate called" not in (tmp_path / "log").read_text()

    return start


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def steps_on_screen(page):
    address = page.call("job")["address"]
    return page.call("trace", scope=address["run"])["head"]["steps"] if address else 0


def only_trace():
    (run,) = library.saved_runs()
    (path,) = run.path.glob("*.json.gz")
    return run, tracing.load(path)


@pytest.mark.parametrize(
    ("how", "sent", "status"),
    [((str(ROOT / "app.py"),), signal.SIGINT, 0), (COMMAND, signal.SIGTERM, -signal.SIGTERM)],
)
def test_the_steps_on_screen_are_kept(started, tmp_path, how, sent, status):
    with started(how) as (app, page):
        page.run("one")
        wait_until(lambda: steps_on_screen(page) >= 3)
        shown_id = page.call("job")["address"]["run"]
        shown_steps = steps_on_screen(page)
        app.send_signal(sent)
        assert app.wait(60) == status
    run, trace = only_trace()
    assert (run.id, trace.status) == (shown_id, "cancelled")
    assert len(trace.steps) >= shown_steps
    assert f"saved as run {shown_id}" in (tmp_path / "log").read_text()


def test_a_second_ctrl_c_in_a_step_that_never_ends_keeps_the_steps_before(started, tmp_path):
    with started(IN_A_STEP) as (app, page):
        page.run("one")
        wait_until(lambda: steps_on_screen(page) == 3)
        app.send_signal(signal.SIGINT)
        wait_until(lambda: "Ctrl-C again" in (tmp_path / "log").read_text())
        app.send_signal(signal.SIGINT)
        assert app.wait(60) == 0
    _, trace = only_trace()
    assert (len(trace.steps), trace.status) == (3, "cancelled")
    assert trace.output.text


def test_a_model_that_is_still_loading_does_not_hold_the_app(started):
    with started(WHILE_LOADING) as (app, page):
        page.run("one")
        wait_until(lambda: page.call("job")["text"].startswith("Loading"))
        app.send_signal(signal.SIGINT)
        assert app.wait(60) == 0
    assert library.saved_runs() == []


@pytest.mark.parametrize("job", ["run_file", "replay"])
def test_a_set_keeps_its_finished_traces(started, tmp_path, job):
    with started(COMMAND) as (app, page):
        settings = page.form["defaults"] | {"max_new_tokens": "60"}
        if job == "run_file":
            page.call("open_files", paths=[page.upload("many.txt", b"one\n" * 200)])
            page.call("run_file", name="many.txt", settings=settings)
            earlier = []
        else:
            page.run("one", max_new_tokens=60)
            wait_until(lambda: not page.call("job")["busy"])
            (file,) = library.saved_runs()[0].path.glob("*.json.gz")
            paths = [page.upload(f"{number}.json.gz", file.read_bytes()) for number in range(60)]
            (source,) = page.call("open_traces", paths=paths)
            earlier = [run.id for run in library.saved_runs()]
            page.call("replay", scope=source, settings=settings)

        def new_runs():
            return [run for run in library.saved_runs() if run.id not in earlier]

        wait_until(lambda: any(run.traces >= 2 for run in new_runs()))
        app.send_signal(signal.SIGINT)
        assert app.wait(60) == 0
    (run,) = new_runs()
    files = sorted(path for path in run.path.iterdir() if path.name != ".settings")
    statuses = [tracing.load(path).status for path in files]  # no lock and no half-written file
    assert 2 <= len(statuses) < 60
    assert set(statuses[:-1]) == {"complete"}
    if job == "run_file":
        assert "Run the same file again to go on" in (tmp_path / "log").read_text()

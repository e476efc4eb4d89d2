"""A set's folder says whether its job came to the end."""

from tracing.engines.listener import Listener
from tracing.features.record import Destination, record_set
from tracing.request.options import resolve
from tracing.request.request import Request
from tracing.runs.folder import read_header


def test_a_set_is_marked_until_it_is_whole(pair, tmp_path, cli):
    folder = tmp_path / "set"
    job = ([Request.of("one"), Request.of("two")], resolve(pair), Destination(folder))
    while_running = []

    def stop_at_the_second(text, share):
        if text.startswith("Prompt 2"):
            while_running.append(read_header(folder)["status"])
            raise KeyboardInterrupt

    record_set(*job, Listener(progress=stop_at_the_second))
    assert while_running == ["unfinished"]
    assert read_header(folder)["status"] == "cancelled"
    assert "(stopped" in cli("runs", folder)
    record_set(*job, Listener())
    assert read_header(folder)["status"] == "complete"

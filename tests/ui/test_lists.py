"""What the list of runs says of each run and kept file, and what may be deleted."""

import pytest

from tests.page import Page, Refused
from tests.released.releases import HERE as RELEASED
from tracing.bundled.gallery import example
from tracing.bundled.workload import WORKLOAD
from tracing.counters.files import read_counters
from tracing.features.servers.saved_counters import add_counters, saved_counters
from tracing.runs import library

LOG = RELEASED / "510316f" / "files" / "counters" / "vllm.log"


def test_damaged_files_are_listed_so_that_they_can_be_deleted():
    for kind in ("counters", "benchmarks"):
        path = library.home() / kind / f"{kind}-abc123.json"
        path.parent.mkdir(parents=True)
        path.write_text("{")
        page = Page()
        assert "Damaged" in page.call("runs")["files"][path.stem]["holds"]
        page.call("delete", kind=kind, id=path.stem)
        assert not path.exists()
        with pytest.raises(Refused, match="deleted already"):
            page.call("delete", kind=kind, id=path.stem)


@pytest.mark.parametrize("site", [{"view_only": True}, {"password": "x"}])
def test_only_the_owner_deletes_counters(site):
    name = add_counters(read_counters(LOG))
    with pytest.raises(Refused, match="only"):
        Page(**site).call("delete", kind="counters", id=name)
    assert list(saved_counters()) == [name]


def test_visitors_are_told_nothing_of_the_owners_counters():
    name = add_counters(read_counters(LOG))
    assert Page().call("runs")["files"][name]["name"] == "vllm.log"
    assert Page(password="x").call("runs")["files"] == {}


def test_the_workload_cannot_be_deleted():
    with pytest.raises(Refused, match="Only a saved run"):
        Page().call("delete", id=WORKLOAD[0].id)


def test_a_run_whose_header_has_no_status_is_marked_once_it_has_been_opened():
    library.save(example("plain").model_copy(update={"status": "cancelled"}), "Old", "abc")
    page = Page()
    page.call("trace", scope="abc")
    assert page.listed("abc")["differs"] == ["stopped early"]


def test_a_runs_settings_are_listed_in_words():
    library.save(example("code"), "Usual")
    odd = {"slots": 1, "max_new_tokens": 1, "stop": ["12", "\n"], "status": "failed"}
    library.save(example("code"), "Odd", "abc", **odd)
    assert set(Page().listed("abc")["differs"]) == {
        "failed",
        "1 draft",
        "at most 1 token",
        "stops at “12” or “\\n”",
    }

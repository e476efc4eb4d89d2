"""What a release is held to: its surface, and its figures. Both run in a copy of its files."""

import re
from contextlib import chdir
from pathlib import Path

from tests.released import observe
from tests.released.figures import FIGURES, without_keys
from tests.released.releases import ROOT
from tracing.bundled.gallery import WITH_LATTICES
from tracing.features.doctor.checks.drafter_settings import CODES
from tracing.request.options import resolve

# Keys that hold sentences, which may be reworded.
SENTENCES = "evidence|meaning|notes|speed_note|warnings"
OF_TRACES = ("summary", "step columns", "slot columns", "breakdown", "whatif", "doctor", "verdict")
OF_COUNTERS = ("counters", "doctor", "verdict")
OF_LATTICES = ("exact whatif", "chosen policies")


def doctor_codes():
    """Return the codes that the source can give, having checked them against the manual's."""
    source = "".join(path.read_text() for path in (ROOT / "tracing").rglob("*.py"))
    codes = {*re.findall(r'\b(?:Finding|Change)\(\s*"(.+?)"', source), *CODES.values()}
    manual = (ROOT / "docs" / "diagnosing.md").read_text().partition("## The doctor")[2]
    first_cells = " ".join(re.findall(r"^\| (`.*?`) \|", manual, re.M))
    assert codes == set(re.findall(r"`(.*?)`", first_cells))
    return sorted(codes)


def surface():
    results = observe.results()
    results["fields of check"].remove("finding")  # it only hands the result to the doctor
    return {
        "results": results,
        "selftest keys": observe.selftest_keys(),
        "signatures": observe.signatures(),
        "flags": observe.flags(),
        "doctor codes": doctor_codes(),
        "options": resolve({}).flat(),
    }


def pin(paths, names):
    pinned = without_keys({name: FIGURES[name](paths) for name in names}, SENTENCES)
    if "exact whatif" in pinned:
        recommendation = pinned["exact whatif"]["recommendation"]
        pinned["exact whatif"]["recommendation"] = {"policy": recommendation["policy"]}
    return [paths, pinned]


def examples(*names):
    return [f"assets/examples/{name}.json.gz" for name in names]


def bundled_figures():
    every_example = sorted(map(str, Path("assets/examples").glob("*.json.gz")))
    fixtures = sorted(map(str, Path("tests/fixtures/v1").glob("*.json")))
    pins = [pin([path], OF_TRACES) for path in (*every_example, *fixtures)]
    pins.append(pin(examples("arithmetic", "code", "prose", "rescue"), OF_TRACES))
    pins += [pin(examples(name), ["exact whatif"]) for name in WITH_LATTICES]
    pins.append(pin(examples("arithmetic", "code", "prose"), OF_LATTICES))
    # Only runs of the same prompts: `compare` pairs any others by position, which is wrong.
    for other in ("ablated", "dflash", "dspark", "fault", "plain"):
        pins.append(pin(examples("arithmetic", other), ["compare"]))
    pins.append(pin(examples("arithmetic", "dflash", "dspark", "fault"), ["scoreboard"]))
    pins.append(
        pin(["tests/fixtures/v1/dflash2.json", "tests/fixtures/v1/replay.json"], ["compare"])
    )
    return pins


def stored_figures():
    sets = ["tagged-set", "whole-tagged-set", "whole-replayed-log", "no-selector-set"]
    traces = sorted(map(str, Path().glob("*.json")))
    counters = [*sorted(map(str, Path("counters").iterdir())), "whole-collection/log.jsonl"]
    pins = [pin([path], OF_TRACES) for path in (*sets, *traces)]
    pins += [pin([path], OF_COUNTERS) for path in counters]
    pins.append(pin(["whole-tagged-set/0000.json"], OF_LATTICES))
    pins.append(pin(["whole-tagged-set", "no-selector-set"], ["compare", "scoreboard"]))
    pins.append(pin(["whole-prompt-folder", "whole-tagged-set"], ["scoreboard"]))
    return pins


def figures():
    """Return [paths, figures] of files under the root in `sets`, and of stored ones in `stored`."""
    with chdir(ROOT):
        bundled = bundled_figures()
    return {"sets": bundled, "stored": stored_figures()}

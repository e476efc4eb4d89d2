"""Every analysis gives the figures that a release gave."""

import functools
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import scipy.special

from tests.released.figures import FIGURES, without_keys
from tests.released.releases import RELEASES, ROOT, assert_holds

# 35d8de0 also pinned the doctor's evidence and the steps' reasons. English may be reworded.
SENTENCES = "evidence|reasons"
# Keys whose figures were wrong.
CORRECTED = {
    # Its intervals were too narrow, and its speed had the warm-up.
    "35d8de0": ".*interval|low|high|tokens_per_second",
    # It gave one change several intervals.
    "510316f": "(difference_)?interval|(speed_)?(low|high)",
}
# These answers of four or five tokens say one token three times. No release saw that loop.
SHORT_LOOPS = {"dflash2", "dspark", "missing-parts", "non-finite", "plain", "replay"}
# Keys whose figures were wrong for some stored files alone.
CORRECTED_IN = {
    # A last step that ended on an accepted draft counted one token past the answer's end.
    ("whole-replayed-log",): ("acceptance.length.*|hindsight|histogram|length|lengths|change"),
    # A run was scored in hindsight beside its replay, so it did not show its own figure.
    ("whole-tagged-set", "no-selector-set"): "acceptance_length(_a)?|difference|histogram_a",
}
# The figures of any other example or fixture are slow tests.
QUICK = {"arithmetic.json.gz", "dspark.json.gz", "sampling.json.gz", "dflash2.json", "replay.json"}
# The releases interpolated the 97.5% point of Student's t between these, by degrees of freedom.
RELEASED_T = {np.inf: 1.96, 20: 2.086, 8: 2.306, 5: 2.5706, 4: 2.7764, 3: 3.1824, 2: 4.3027}
RELEASED_T |= {1.5: 6.0167, 1.2: 8.6488, 1: 12.7062}


@pytest.fixture(autouse=True)
def released_student_t(monkeypatch):
    """Puts back the releases' t, up to 0.46% too high. Intervals must then match exactly."""
    inverses = [1 / degrees for degrees in RELEASED_T]
    logarithms = np.log(list(RELEASED_T.values()))

    def interpolated(degrees, share):
        assert share == 0.975
        return np.exp(np.interp(1 / degrees, inverses, logarithms))

    monkeypatch.setattr(scipy.special, "stdtrit", interpolated)


def case(release, paths, pinned, marks=()):
    names = "+".join(Path(path).name for path in paths)
    return pytest.param(release, paths, pinned, id=f"{release}-{names}", marks=marks)


def bundled_cases():
    for release in RELEASES:
        # 35d8de0 keeps its comparisons apart.
        pairs = [(paths, {"compare": then}) for paths, then in release.figures.get("pairs", ())]
        for paths, pinned in [*release.figures["sets"], *pairs]:
            is_quick = all(Path(path).name in QUICK for path in paths)
            yield case(release, paths, pinned, marks=() if is_quick else pytest.mark.slow)


def stored_cases():
    for release in RELEASES:
        for paths, pinned in release.figures.get("stored", ()):
            yield case(release, paths, pinned)


@functools.cache
def bundled_figure(name, paths):
    """Releases share many of these, so each is worked out once."""
    with chdir(ROOT):
        return FIGURES[name](list(paths))


def as_whatif_was(now, pinned):
    """Newer policies follow the released ones. 510316f recommended trees, which no server has."""
    now = now | {"policies": now["policies"][: len(pinned["policies"])]}
    released_choice = pinned["recommendation"]["policy"]
    if released_choice and released_choice.startswith("tree"):
        now["recommendation"] = {"policy": now["recommendation"]["unavailable"]}
    return now


def assert_as_released(now, pinned, release):
    if "doctor" in now:
        released_codes = release.surface["doctor codes"]
        now["doctor"] = [row for row in now["doctor"] if row["code"] in released_codes]
    if "exact whatif" in now:
        now["exact whatif"] = as_whatif_was(now["exact whatif"], pinned["exact whatif"])
    if release.name in CORRECTED:
        pinned = without_keys(pinned, CORRECTED[release.name])
    for name in ("summary", "counters"):
        if name in pinned and says_nothing(pinned[name]):
            assert now[name]["acceptance_length_interval"] is None
            pinned = without_keys(pinned, "acceptance_length_interval")
    assert_holds(now, pinned)


def says_nothing(summary):
    """Whether a released interval covers nine tenths of the lengths that are possible."""
    if not summary.get("acceptance_length_interval"):
        return False
    low, high = summary["acceptance_length_interval"]
    slots = len(summary["survival"]) or summary["drafted"] / summary["steps"]
    return high - low >= 0.9 * slots


@pytest.mark.parametrize(("release", "paths", "pinned"), list(bundled_cases()))
def test_examples_and_fixtures_give_the_released_figures(release, paths, pinned):
    released_paths = tuple(map(release.as_released, paths))
    pinned = without_keys(pinned, SENTENCES)
    now = {name: bundled_figure(name, released_paths) for name in pinned}
    if "doctor" in now and Path(paths[0]).name.removesuffix(".json") in SHORT_LOOPS:
        pinned = without_keys(pinned, "looping")
        now["doctor"] = [row for row in now["doctor"] if row["code"] != "target-loops"]
    assert_as_released(now, pinned, release)


@pytest.mark.parametrize(("release", "paths", "pinned"), list(stored_cases()))
def test_stored_files_give_the_released_figures_with_no_model(release, paths, pinned, stored):
    """Exact what-if can only do that from the lattices that the release kept."""
    (stored / "target").rename(stored / "elsewhere")
    now = {name: FIGURES[name](paths) for name in pinned}
    if corrected := CORRECTED_IN.get(tuple(paths)):
        pinned = without_keys(pinned, corrected)
    assert_as_released(now, pinned, release)

"""A page that nobody touches does no work."""

import pytest

from tests.servers import app

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# Requests for frames are numbered in order, so two of them tell how many came between.
NO_FRAME_IS_ASKED_FOR = """async () => {
  for (let attempt = 0; attempt < 30; attempt++) {
    const first = requestAnimationFrame(() => {});
    await new Promise((resolve) => setTimeout(resolve, 1000));
    if (requestAnimationFrame(() => {}) === first + 1) return true;
  }
  return false;
}"""


def test_an_idle_page_asks_for_no_animation_frames(visit, tmp_path):
    with app(tmp_path, "--view-only") as server:
        assert visit(server.url).evaluate(NO_FRAME_IS_ASKED_FOR)

"""A growing answer must not make the browser work out the whole page's styles again.

One rule of the form `a:has(b) > *`, whose last part names no tag or class, is enough for that.
"""

import json

import pytest

pytestmark = [pytest.mark.browser, pytest.mark.slow]

ADD_A_TOKEN = """() => {
  const answer = document.querySelector(".lens-text");
  answer.append(answer.lastElementChild.cloneNode(true));
  answer.getBoundingClientRect(); // forces the styles
}"""


@pytest.mark.parametrize("width", [1366, 390])
def test_a_new_token_restyles_a_small_part_of_the_page(browser, visit, url, width):
    page = visit(url)
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_selector(".lens-aside .lens-save", state="attached")
    page.evaluate(ADD_A_TOKEN)  # so that the new width has been styled
    browser.start_tracing(page=page, categories=["devtools.timeline"])
    page.evaluate(ADD_A_TOKEN)
    events = json.loads(browser.stop_tracing())["traceEvents"]
    restyled = [
        event["args"]["elementCount"] for event in events if event["name"] == "UpdateLayoutTree"
    ]
    elements = page.locator(".lens-app *").count()
    assert 0 < max(restyled) < elements / 4

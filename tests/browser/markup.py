from playwright.sync_api import expect

from tests.browser.actions import card, seen, shows, tab
from tracing.bundled.gallery import example

MARKUP = '<img src=x onerror="window.ran=1"></script><b>'


def with_markup(folder):
    trace = example("arithmetic").model_copy(deep=True)
    trace.prompt.text = trace.prompt.rendered = trace.run.target.name = MARKUP
    for index, token in enumerate(trace.tokens.values()):
        token.bytes = (MARKUP if index % 2 else "<b>x</b>").encode().hex()
    return trace.save(folder / "marked.json")


def assert_markup_is_text(page):
    shows(page, MARKUP)
    assert "<b>x</b>" in seen(page, ".lens-lattice text").all_text_contents()
    tab(page, "What if")
    expect(card(page, "Another path")).to_be_visible()
    tab(page, "Inspect")
    ran = "() => [window.ran, document.querySelectorAll('img[src=x]').length]"
    assert page.evaluate(ran) == [None, 0]

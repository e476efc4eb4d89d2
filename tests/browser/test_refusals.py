"""A bad setting is refused under the label that its field has on the screen."""

import pytest
from playwright.sync_api import expect

from tests import servers
from tests.browser.actions import message, run, settings

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_a_message_names_the_field_and_quotes_what_was_typed(visit, flags, tmp_path):
    with servers.app(tmp_path / "app", *flags) as process:
        page = visit(process.url)
        for name, typed, sound in (
            ("max_new_tokens", "0", "4"),
            ("temperature", "1e9", "0"),
            ("top_p", "0,9", "1"),
            ("drafter_dtype", "<b>int4</b>", ""),
        ):
            settings(page, **{name: typed})
            label = page.locator(f'label[for="lens-setting-{name}"]').text_content()
            run(page, "Hello")
            expect(message(page)).to_contain_text(f"Settings › “{label}” must be")
            expect(message(page)).to_contain_text(f"not “{typed}”.")
            settings(page, **{name: sound})

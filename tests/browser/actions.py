"""What a user does in the page, and what they then see."""

from urllib.parse import parse_qsl, urldefrag

from playwright.sync_api import expect

ENDLESS = 50_000  # tokens
_OPTION_OF_LABEL = {
    "New_tokens": "max_new_tokens",
    "System_prompt": "system",
    "Stop_strings": "stop",
}

LAPTOP = {"width": 1366, "height": 650}  # what its browser leaves for the page


def seen(page, selector):
    return page.locator(selector).locator("visible=true")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).locator("visible=true").first


def press(page, name):
    button(page, name).click()


def sign_in(page, name, password):
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def tab(page, name):
    page.locator("header nav").get_by_text(name, exact=True).click()


def pick(page, name):
    """Open a run in the history."""
    page.locator(".lens-history a", has=page.get_by_text(name, exact=True)).first.click()


def upload(page, name, *paths):
    with page.expect_file_chooser() as chooser:
        press(page, name)
    chooser.value.set_files(list(paths))


def download(page, menu, name, folder):
    press(page, menu)
    with page.expect_download() as started:
        press(page, name)
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def settings(page, **values):
    """Fill in Settings. Each keyword is an option's name, or its first label."""
    press(page, "Settings")
    page.locator("#lens-settings details").evaluate("(more) => { more.open = true; }")
    for name, value in values.items():
        field = setting(page, _OPTION_OF_LABEL.get(name, name.lower()))
        if isinstance(value, bool):
            field.set_checked(value)
        else:
            field.fill(str(value))
    press(page, "Done")


def setting(page, option):
    """The field of an option in Settings."""
    return page.locator(f"#lens-setting-{option}")


def prompt_box(page):
    return page.get_by_label("Prompt", exact=True)


def run(page, prompt):
    prompt_box(page).fill(prompt)
    press(page, "Run")


def write_endlessly(page, prompt):
    """Start an answer that a tiny model goes on writing until it is stopped."""
    settings(page, max_new_tokens=ENDLESS)
    run(page, prompt)
    expect(seen(page, ".lens-asked")).to_have_text(prompt)
    expect(seen(page, ".lens-step").nth(3)).to_be_attached()


def second_tab(page):
    """Open the page's address again, in the same browser."""
    other = page.context.new_page()
    other.goto(page.url)
    other.wait_for_selector(".lens-lattice rect")
    return other


def shows(page, prompt):
    """Wait until this prompt's trace is on screen with its reports, so its run is over."""
    expect(seen(page, ".lens-asked")).to_have_text(prompt)
    expect(seen(page, ".lens-below")).to_have_count(1)


def answer(page, prompt):
    before = address(page).get("run")
    run(page, prompt)
    page.wait_for_function("(run) => !location.hash.includes(`run=${run}`)", arg=before)
    shows(page, prompt)


def at_step(page, index):
    expect(seen(page, ".lens-viewer")).to_have_attribute("data-step", str(index))


def step(page):
    viewer = seen(page, ".lens-viewer[aria-busy=false]")
    return int(viewer.get_attribute("data-step"))


def address(page):
    return dict(parse_qsl(urldefrag(page.evaluate("location.href")).fragment))


def message(page):
    return page.locator(".lens-message")


def line(page, kind):
    """One kind of line in the lattice."""
    return page.locator(f".lens-viewer:visible .lens-lattice path[data-kind={kind}]")


def node(page, slot, token):
    return seen(page, f".lens-lattice rect[data-slot='{slot}'][data-id='{token}']").first


def card(page, title):
    heading = page.get_by_role("heading", name=title, exact=True)
    return page.locator(".lens-card", has=heading).locator("visible=true")


def click_bar(page, title, index):
    card(page, title).scroll_into_view_if_needed()
    card(page, title).locator(".bars .point path").nth(index).click(force=True)


def column(table, index):
    return table.locator(f"tbody tr > :nth-child({index + 1})").all_text_contents()


def focused(page):
    return page.evaluate("document.activeElement.dataset.key ?? document.activeElement.className")

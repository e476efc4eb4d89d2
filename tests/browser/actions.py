"""What a user does in the page."""

from playwright.sync_api import expect


def press(page, name):
    page.get_by_role("button", name=name, exact=True).locator("visible=true").first.click()


def tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option).first.click()


def upload(page, name, *paths):
    with page.expect_file_chooser() as chooser:
        press(page, name)
    chooser.value.set_files(list(paths) if len(paths) > 1 else paths[0])


def download(page, name, folder):
    with page.expect_download() as started:
        press(page, name)
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def run(page, prompt):
    page.get_by_label("Prompt", exact=True).fill(prompt)
    press(page, "Run")


def finish(page, prompt):
    """Wait until the run is over and the reports are its own."""
    expect(page.locator(".lens-asked").first).to_have_text(prompt)
    expect(page.locator(".lens-status")).to_be_hidden()
    page.wait_for_function("() => !Lens.App.main.head.running")


def step(page):
    return int(page.locator(".lens-viewer").first.get_attribute("data-step"))


def drawn(page, name):
    """One of the lattice's Plotly traces, or None."""
    return page.locator(".lens-plot").first.evaluate(
        "(plot, name) => plot.data.find((t) => t.name === name) ?? null", name
    )


def click_node(page, slot, token):
    plot = page.locator(".lens-plot").first
    find = """([slot, id]) => Lens.App.main.lattice.sketch.nodes.find(
        (node) => node.target?.slot === slot && node.target.id === id)"""
    node = page.evaluate(find, [slot, token])
    plot.click(position={"x": node["x"], "y": node["y"]})


def click_bar(page, title, index):
    card = page.locator(
        ".lens-card", has=page.get_by_role("heading", name=title, exact=True)
    ).locator("visible=true")
    bar = card.locator(".bars .point path").nth(index)
    bar.scroll_into_view_if_needed()
    bar.click(force=True)

"""What a user does in What if."""

from tests.browser.actions import press, seen


def row(page, policy):
    return page.get_by_label("Policies", exact=True).locator(f"tr[data-key='{policy}']")


def advice(page):
    return seen(page, ".lens-advice")


def costs_choice(page):
    return page.get_by_role("combobox", name="Costs")


def time_field(page, name):
    return seen(page, ".lens-time-fields").get_by_role("textbox", name=name)


def fill_times(page, times):
    """Fill in the user's own times, by a part of each field's label, and apply them."""
    for name, text in times.items():
        time_field(page, name).fill(text)
    press(page, "Apply")


def policy_field(page):
    return page.locator(".lens-policy-form").get_by_role("textbox")


def add_policy(page, kind, text=None):
    page.get_by_label("Try another policy").select_option(label=kind)
    if text is not None:
        policy_field(page).fill(text)
    press(page, "Add")

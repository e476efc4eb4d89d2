"""Saving a lattice from the page, and reading a saved picture."""

from xml.etree import ElementTree

from tests.browser.actions import press


def open_lattice_dialog(page):
    press(page, "More")
    press(page, "Save the lattice as a picture…")
    return page.get_by_role("dialog", name="Save the lattice")


def saved_by(page, name, folder):
    """Press a button, and return the file that it saves."""
    with page.expect_download() as started:
        press(page, name)
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def save_lattice(page, name, folder):
    open_lattice_dialog(page)
    path = saved_by(page, name, folder)
    press(page, "Close")
    return path


def texts_of(path):
    return list(ElementTree.parse(path).getroot().itertext())

"""A step's lattice as SVG or PNG. The page's own renderer draws it, so it needs a browser."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from dflash2.errors import UserError
from tracing.engines.listener import Listener
from tracing.features.export.contents import ExportContents
from tracing.report import bundle
from tracing.report.view import encode, one_step
from tracing.runs.tables.paged_trace import PagedTrace

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
_INSTEAD = "Or save it from the page, with More over the lattice."
_TIMEOUT_SECONDS = 120


def lattice_picture(
    trace: PagedTrace, step: int, ending: str, contents: ExportContents, listener: Listener
) -> bytes:
    """Draw one step's lattice in a headless browser, and return the file's bytes.

    The listener is warned of what was asked for, but is not in the trace.
    """
    browser = _find_browser()
    order = {"oneStep": one_step(trace, step), "additions": contents, "isPng": ending == ".png"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "lattice.html")
        page.write_text(bundle.document("", "lattice/picture.js", encode(order)), "utf-8")
        document = _rendered(browser, page, profile=folder)
    match = re.search(rb'data-picture="([\w+/=]+)" data-missing="([^"]*)"', document)
    if match is None:
        raise UserError(f"{browser} did not draw the lattice. {_INSTEAD}")
    for sentence in json.loads(html.unescape(match[2].decode())):
        listener.warn(sentence)
    return base64.b64decode(match[1])


def _find_browser() -> str:
    for name in (os.environ.get("CHROMIUM"), *_BROWSERS):
        if name and (browser := shutil.which(name)):
            return browser
    raise UserError(f"A picture needs Chromium or Chrome, on PATH or named in CHROMIUM. {_INSTEAD}")


def _rendered(browser: str, page: Path, profile: str) -> bytes:
    """The page's document after its scripts have run. Empty if the browser takes too long."""
    flags = [
        "--headless",
        "--dump-dom",
        "--virtual-time-budget=20000",
        f"--user-data-dir={profile}",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    if os.name == "posix" and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium has no sandbox for root
    command = [browser, *flags, page.as_uri()]
    try:
        return subprocess.run(
            command, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False
        ).stdout
    except subprocess.TimeoutExpired:
        return b""

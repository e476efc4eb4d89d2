"""A step's lattice as an SVG file. The page's own renderer draws it, so it needs a browser."""

import base64
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from dflash2.errors import UserError
from tracing.report import bundle
from tracing.report.view import encode, one_step
from tracing.runs.tables.paged_trace import PagedTrace

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
_INSTEAD = "Or save it from the page, with Picture under the lattice."
_SECONDS = 120


def lattice_svg(trace: PagedTrace, step: int) -> bytes:
    names = filter(None, (os.environ.get("CHROMIUM"), *_BROWSERS))
    if (browser := next(filter(None, map(shutil.which, names)), None)) is None:
        raise UserError(
            f"An SVG needs Chromium or Chrome, on PATH or named in CHROMIUM. {_INSTEAD}"
        )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "lattice.html")
        page.write_text(
            bundle.document("", "lattice/picture.js", encode(one_step(trace, step))), "utf-8"
        )
        flags = [
            "--headless",
            "--dump-dom",
            "--virtual-time-budget=20000",
            f"--user-data-dir={folder}",
        ]
        flags += ["--disable-background-networking", "--disable-component-update"]
        flags += ["--no-sandbox"] * (os.name == "posix" and os.geteuid() == 0)  # root has none
        try:
            drawn = subprocess.run(
                [browser, *flags, page.as_uri()], capture_output=True, timeout=_SECONDS, check=False
            ).stdout
        except subprocess.TimeoutExpired:
            drawn = b""
    if not (found := re.search(rb'data-picture="([\w+/=]+)"', drawn)):
        raise UserError(f"{browser} did not draw the lattice. {_INSTEAD}")
    return base64.b64decode(found[1])

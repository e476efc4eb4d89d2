"""The whole lesson as one page."""

from pathlib import Path

from dflash2 import atomic
from dflash2.errors import UserError
from tracing.features.lesson.chapters import lesson_view
from tracing.format import disk
from tracing.report import bundle
from tracing.report.view import encode


def save_lesson(out: Path) -> Path:
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError("The lesson is a page, so its name must end in .html.")
    disk.check_writable(out)
    return atomic.write(out, lesson_page().encode())


def lesson_page() -> str:
    return bundle.document("speculative decoding", "learn/standalone.js", encode(lesson_view()))

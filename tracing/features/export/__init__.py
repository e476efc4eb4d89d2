"""Traces as files to share: a page, a table, a picture, an excerpt or a redacted trace.

`save_export` writes a file. `write_export` writes to an open one, for a download.
"""

from tracing.features.export.contents import ExportContents
from tracing.features.export.writing import (
    Opening,
    check_export,
    in_iframe,
    save_export,
    trace_page,
    write_export,
)

__all__ = [
    "ExportContents",
    "Opening",
    "check_export",
    "in_iframe",
    "save_export",
    "trace_page",
    "write_export",
]

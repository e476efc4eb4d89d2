"""The front end as one script, with no build step.

Its ES modules go into the page as text. The browser makes a blob of each, and imports those.
"""

import base64
import gzip
import html
import json
import posixpath
import re
from collections.abc import Sequence
from functools import cache
from graphlib import TopologicalSorter
from importlib import resources
from pathlib import Path

from tracing.bundled.assets import asset
from tracing.report.view import ViewModel, encode

_IMPORT = re.compile(r'^(import [^"]+ from )"(\.[^"]+)"(?: with { type: "json" })?;$', re.MULTILINE)
_STARTER = """
document.head.appendChild(document.createElement("style")).textContent = %s;
const blobs = [];
for (const source of %s) {
  const linked = source.replace(/"module:(\\d+)"/g, (_, at) => JSON.stringify(blobs[at]));
  blobs.push(URL.createObjectURL(new Blob([linked], { type: "text/javascript" })));
}
import(blobs.at(-1)).then(({ start }) => start(%s));
"""
# The browser itself refuses any other request that the page might try.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'; "
    "img-src data: blob:"
)


def document(
    title: str,
    entry: str,
    data: str,
    library: str = "",
    online: bool = False,
    styles: Sequence[str] | None = None,
) -> str:
    """A whole page, whose module starts with the JSON `data`. If `online` it may call its host.

    `styles` names its style sheets, which are by default all.
    """
    data = data.replace("<", "\\u003c")
    policy = _POLICY
    if online:
        policy += "; connect-src 'self'"
    arguments = 'document.querySelector("main"), JSON.parse(document.getElementById("data").text)'
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,"><title>DFlash2 Lens: {html.escape(title)}</title></head>
<body class="lens-export"><main></main><noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script>{library}</script>
<script>{starter(entry, arguments, styles)}</script></body></html>
"""


def small_document(title: str, entry: str, data: str, styles: Sequence[str]) -> str:
    """A page whose module starts with the JSON `data` as gzip in base 64, and unpacks it."""
    packed = base64.b64encode(gzip.compress(data.encode(), mtime=0)).decode()
    return document(title, entry, json.dumps(packed), styles=styles)


def plotly_file() -> Path:
    """The plotly.js that comes with the installed package."""
    return Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))


def starter(entry: str, arguments: str, styles: Sequence[str] | None = None) -> str:
    """A script that calls the `start` of a module with these arguments, which are JavaScript."""
    sheets = sorted(asset("viewer", "styles").glob("*.css"))
    if styles is not None:
        sheets = [sheet for sheet in sheets if sheet.stem in styles]
    rules = "".join(sheet.read_text("utf-8") for sheet in sheets)
    return _STARTER % (as_script(rules), as_script(_modules(entry)), arguments)


def as_script(value: object) -> str:
    """A value as JavaScript that cannot end the script element round it."""
    return json.dumps(value).replace("<", "\\u003c")


@cache
def _modules(entry: str) -> list[str]:
    """The sources, each after those that it imports, which it then names by their places."""
    sources: dict[str, str] = {}
    needs: dict[str, list[str]] = {}
    waiting = [entry]
    while waiting:
        name = waiting.pop()
        sources[name] = _source(name)
        needs[name] = [_resolved(name, match) for match in _IMPORT.finditer(sources[name])]
        waiting += [other for other in needs[name] if other not in sources]
    order = list(TopologicalSorter(needs).static_order())

    def linked(name: str) -> str:
        def by_place(match: re.Match[str]) -> str:
            return f'{match[1]}"module:{order.index(_resolved(name, match))}";'

        return f"{_IMPORT.sub(by_place, sources[name])}//# sourceURL=lens/{name}\n"

    return list(map(linked, order))


def _source(name: str) -> str:
    """A module's JavaScript. A JSON file becomes a module that exports its value."""
    text = asset("viewer", name).read_text("utf-8")
    if name.endswith(".json"):
        return f"export default {text}"
    return text


def _resolved(importer: str, match: re.Match[str]) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), match[2]))


def report_page(title: str, content: ViewModel) -> str:
    """A page with charts that works alone. `content` is an `Exported` of the viewer's types."""
    plotly = plotly_file().read_text(encoding="utf-8")
    return document(title, "standalone.js", encode(content), plotly)

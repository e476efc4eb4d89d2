"""Keeping a label as text in Plotly, which reads some HTML and, in a notebook, TeX."""

import html
import re
import textwrap

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # so not in an SVG file


def literal(text: object) -> str:
    """A label escaped, so that Plotly shows it as text and does not read it as markup."""
    printable = _NOT_IN_XML.sub("\ufffd", str(text))
    return html.escape(printable, quote=False).replace("$", "&#36;")


def wrapped(text: str, characters: int) -> str:
    """A text as a `literal`, broken into lines of at most so many characters."""
    return "<br>".join(map(literal, textwrap.wrap(text, characters, break_on_hyphens=False)))

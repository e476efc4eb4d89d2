"""Print docs/terms.md, which is made from the glossary that the page shows on hover."""

import json
from typing import Any

from tracing.bundled.assets import asset

_OPENING = """<!-- Made from assets/viewer/common/glossary.json by `make docs`. Edit that file. -->

# Terms

In the page, a word with a dotted line under it shows its meaning
when you point at it, tab to it or touch it.
"""


def terms_page() -> str:
    """The whole page, as Markdown."""
    glossary = json.loads(asset("viewer", "common", "glossary.json").read_text("utf-8"))
    return "\n".join([_OPENING, *map(_section, glossary)])


def _section(section: dict[str, Any]) -> str:
    lines = [f"## {section['title']}", "", section["intro"], "", "| Term | Meaning |", "|---|---|"]
    lines += [f"| {term['name']} | {term['meaning']} |" for term in section["terms"]]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(terms_page(), end="")

"""The glossary is the one source of the page's explanations and of docs/terms.md."""

import json
import re
import runpy
from pathlib import Path
from typing import get_args

from tracing.bundled.assets import asset
from tracing.runs.tables.outcomes import Cause

DOCS = Path(__file__).parents[2] / "docs"
GLOSSARY = json.loads(asset("viewer", "common", "glossary.json").read_text("utf-8"))
TERMS = [term for section in GLOSSARY for term in section["terms"]]
NAMES = [term["name"] for term in TERMS]


def test_the_page_of_terms_is_current():
    terms_page = runpy.run_path(DOCS / "maintainers" / "make_terms.py")["terms_page"]
    assert (DOCS / "terms.md").read_text("utf-8") == terms_page(), "Run `make docs`."


def test_every_cause_is_explained():
    assert set(get_args(Cause)) <= set(NAMES)


def test_a_word_has_one_meaning():
    spellings = [spelling for term in TERMS for spelling in term.get("spellings", ())]
    assert len(set(NAMES)) == len(NAMES)
    assert len(set(spellings)) == len(spellings)
    assert all(re.fullmatch("[a-z ]+", spelling) for spelling in spellings)


def test_the_page_asks_only_for_terms_that_exist():
    scripts = "".join(path.read_text("utf-8") for path in asset("viewer").rglob("*.js"))
    asked = set(re.findall(r'\b(?:term|explaining)\(\s*"([^"]+)"', scripts))
    assert asked <= set(NAMES)

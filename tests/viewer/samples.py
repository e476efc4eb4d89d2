"""Prints real answers of the app as a module, for the front end's type check and unit tests."""

import json
import os
import tempfile

from tracing.bundled.gallery import example
from tracing.report.view import encode
from tracing.runs import library
from tracing.ui.calls import CALLS
from tracing.ui.site import Site
from tracing.ui.workspace import People

ASKED = {
    "site": ("site", {}),
    "runs": ("runs", {}),
    **{
        name: ("trace", {"scope": f"example-{name}"}) for name in ("arithmetic", "dspark", "dflash")
    },
    **{name: ("trace", {"scope": f"example-{name}"}) for name in ("sampling", "plain", "prose")},
    "outline": ("outline", {"scope": "example-arithmetic"}),
    "reports": ("reports", {"scope": "example-fault"}),
    "set": ("whole_set", {"scope": "example-code"}),
    "whatif": ("whatif", {"scope": "example-code"}),
    "exact": ("exact", {"scope": "example-prose", "costs": "1=3,32=5,draft=1"}),
    "policy": ("policy_outline", {"scope": "example-code", "policy": "tree:15"}),
    "tree": ("policy_page", {"scope": "example-code", "policy": "tree:15", "number": 0}),
    "lesson": ("lesson", {}),
    "inside": ("inside", {"scope": "example-arithmetic", "step": 4}),
    "request": ("request", {"scope": "example-code"}),
    "compared": ("compare", {"scopes": ["example-arithmetic", "example-dspark"]}),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DFLASH2_LENS_HOME"] = os.environ["DFLASH2_LENS_CACHE"] = folder
        library.save(example("code"), "Code")
        workspace = People(Site()).workspace("")
        for name, (call, given) in ASKED.items():
            value = json.dumps(json.loads(encode(CALLS[call](workspace, **given))))
            print(f'/** @type {{Answers["{call}"]}} */\nexport const {name} = {value};')

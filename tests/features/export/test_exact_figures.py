"""An exported page's What if has exact figures where there are any, and else estimates."""

import tracing
from tests.features.export.test_redaction import page_content
from tracing.bundled.gallery import example


def whatif_tables(source, path):
    blocks = page_content(tracing.export(source, path))["whatif"]
    return {block["title"]: block["rows"] for block in blocks if block["type"] == "table"}


def test_estimates_give_way_to_exact_figures(tmp_path):
    tables = whatif_tables(example("code"), tmp_path / "code.html")
    policies = tracing.whatif("example-code", exact=True)["policies"]
    assert {row[0]: row[2] for row in tables["Policies"]} == dict(
        zip(policies.policy, policies.steps, strict=True)
    )
    assert "Another path" not in tables


def test_a_trace_with_no_lattices_keeps_its_estimates(tmp_path):
    assert "Another path" in whatif_tables(example("japanese"), tmp_path / "japanese.html")

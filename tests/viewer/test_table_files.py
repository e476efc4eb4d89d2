"""Saved tables, as a CSV reader, a Markdown parser and LaTeX read them."""

import csv
import io
import json
import shutil
import subprocess
import unicodedata

import pytest
from markdown_it import MarkdownIt

from tests.conftest import unavailable
from tracing.bundled.assets import asset

WRITERS = {"csv": "toCsv", "markdown": "toMarkdown", "latex": "toLatex"}
AWKWARD = [
    "a|b", "\\", "\\|", "a\\", "snake_case_name", "50%", "<b>bold</b>", "two\nlines", "“␣the”",
    "x − y × z ≈ 1", "*stars*", "[1](x)", "`code`", "$x$ & $y$", "#{}^~", "&amp;", "~~gone~~",
    " padded ", 'say "hi", ok', "--flag", "<|im_end|>", "\\input{x}", "café ↵", "日本語 🙂",
]  # fmt: skip
TEXTS = {
    "title": "A *title* with 5% & [x]",
    "note": "A note_with #signs.",
    "columns": ["Prompt", "a|b_%"],
    "rows": [[text, number] for number, text in enumerate(AWKWARD)],
}


def written(kind, table):
    """The file that the page's own module writes for a table."""
    if not shutil.which("node"):
        unavailable("needs Node on PATH")
    module = asset("viewer", "table_files", f"{kind}.js").as_uri()
    script = f"""
        import {{ readFileSync }} from "node:fs";
        import {{ {WRITERS[kind]} as write }} from "{module}";
        process.stdout.write(write(JSON.parse(readFileSync(0, "utf-8"))));"""
    command = ["node", "--input-type=module", "--eval", script]
    given = json.dumps(table).encode()
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout.decode()


def csv_rows(columns, rows):
    """The rows of a CSV file, in which every field without quotes must be a number."""
    text = written("csv", {"title": "", "columns": columns, "rows": rows})
    assert text.startswith("\ufeff")
    return list(csv.reader(io.StringIO(text[1:], newline=""), quoting=csv.QUOTE_NONNUMERIC))


def test_csv_has_each_number_plain_and_in_a_cell_of_its_own():
    columns = ["Change", "Share", "Steps", "Time", "Length"]
    rows = [
        ["−0.22 (−0.40 to +0.03)", "41.3%", "1,234, in 12 answers", "3.5 ms", 2.123456],
        ["+7% (-1% to +15%)", "2.50 (29%)", "unknown", "1.2e+03 ms", "2.10 (estimate)"],
        ["–", None, "1.50×", "", 3],
    ]
    assert list(zip(*csv_rows(columns, rows), strict=True)) == [
        ("Change", -0.22, 0.07, ""),
        ("Change, low", -0.4, -0.01, ""),
        ("Change, high", 0.03, 0.15, ""),
        ("Share", 0.413, 2.5, ""),
        ("Share, in brackets", "", 0.29, ""),
        ("Steps", 1234, "unknown", 1.5),
        ("Steps, note", "in 12 answers", "", ""),
        ("Time", 3.5, 1200, ""),
        ("Time, unit", "ms", "ms", ""),
        ("Length", 2.123456, 2.1, 3),
        ("Length, note", "", "estimate", ""),
    ]


def test_csv_keeps_texts_whole_and_runs_none_as_a_formula():
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1"]
    texts = [text for text in AWKWARD if text != "--flag"] + ["2 in binary?", "1,000", "–"]
    head, *rows = csv_rows(["Prompt", "=tag"], [[text, "x"] for text in texts + formulas])
    assert head == ["Prompt", "'=tag"]
    assert [row[0] for row in rows] == texts + [f"'{formula}" for formula in formulas]


def test_markdown_shows_every_text_as_it_is():
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = parser.parse(written("markdown", TEXTS))
    title, *cells, note = [token.children for token in tokens if token.type == "inline"]

    def shown(parts):
        assert all(part.type == "text" or part.content == "<br>" for part in parts)
        return "".join(part.content if part.type == "text" else "\n" for part in parts)

    expected = [str(cell) for row in [TEXTS["columns"], *TEXTS["rows"]] for cell in row]
    assert list(map(shown, cells)) == expected
    assert "".join(part.content for part in title) == TEXTS["title"]
    assert shown(note) == TEXTS["note"]


def typeset(table, engine, folder):
    """Run LaTeX with only the packages that the file asks for. Return its log and its text."""
    if not shutil.which(engine) or not shutil.which("pdftotext"):
        unavailable(f"needs {engine} and pdftotext on PATH")
    latex = written("latex", table)
    (folder / "table.tex").write_text(latex, encoding="utf-8")
    packages = latex.splitlines()[0].removeprefix("% Needs ")
    paper = rf"\documentclass{{article}}{packages}\begin{{document}}\input{{table}}\end{{document}}"
    (folder / "paper.tex").write_text(paper, encoding="utf-8")
    command = [engine, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=False)
    assert run.returncode == 0, run.stdout
    command = ["pdftotext", "-layout", "paper.pdf", "-"]
    text = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return run.stdout, unicodedata.normalize("NFKC", text)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_latex_prints_every_text(engine, tmp_path):
    _, text = typeset(TEXTS, engine, tmp_path)
    for printed in ("a|b", "50%", "<b>bold</b>", "--flag", r"\input{x}", "$x$ & $y$", "[1](x)"):
        assert printed in text
    assert "x−y×z≈1" in "".join(text.split())
    assert TEXTS["title"] in text
    assert ("[U+65E5]" in text) == (engine == "pdflatex")


@pytest.mark.slow
def test_a_long_and_wide_table_keeps_all_its_rows_within_the_pages(tmp_path):
    columns = ["#", "File", "Prompt", "Tokens a step", "Steps", "Commonest end of a step"]
    prompt = "Write a function that returns the longest word of a text, and test it well."
    rows = [
        [
            number,
            "f3c864cac87169cfba12fede2278d0ce.json",
            prompt,
            "2.50 (2.31 to 2.69)",
            9,
            f"r{number}x",
        ]
        for number in range(120)
    ]
    log, text = typeset({"title": "Traces", "columns": columns, "rows": rows}, "pdflatex", tmp_path)
    assert "Overfull" not in log
    assert all(f"r{number}x" in text for number in range(120))

import csv
import io
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dflash2 import UserError
from tracing.request import budget
from tracing.request.prompt_files import parse_prompts

TEXTS = ['What is 1,5 + 2; and "why"?', "日本語\u2028で", "Again", "Again"]


def read(text, name, encoding="utf-8"):
    return [question.text for question in parse_prompts(text.encode(encoding), name).requests]


def sheet(rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(rows)
    return file.getvalue()


def lines(rows):
    return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)


FILES = {
    "plain.txt": "\n".join(TEXTS),
    "notepad.TXT": "\r\n\r\n".join(TEXTS) + "\r\n  \r\n",
    "one-column.csv": sheet([["prompt"], *([t] for t in TEXTS)]),
    "one-column-german.csv": sheet([["Prompt"], *([t] for t in TEXTS)], ";"),
    "titled.CSV": sheet(
        [["Prompts", ""], ["", ""], ["ID", " QUESTION "], *enumerate(TEXTS), ["", ""]], ";"
    ),
    "hinted.csv": "sep=|\n" + sheet([["n", "prompt"], *enumerate(TEXTS)], "|"),
    "tabs.tsv": sheet([["prompt", "n"], *((t, 1) for t in TEXTS)], "\t"),
    "excel-unicode.txt": sheet([["n", "Prompt"], *enumerate(TEXTS)], "\t"),
    "list.json": json.dumps(TEXTS, indent=1),
    "wrapped.json": json.dumps({"Prompts": [{"Question": t} for t in TEXTS]}),
    "turns.jsonl": lines({"turns": [t, "More"]} for t in TEXTS) + "\n\n",
    "chat.jsonl": lines(
        {"messages": [{"role": "system", "content": "s"}, {"Role": "User", "content": t}]}
        for t in TEXTS
    ),
    "lines-named.json": lines({"prompt": t} for t in TEXTS),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", FILES)
def test_every_spelling_gives_the_same_prompts(name, encoding):
    assert read(FILES[name], name, encoding) == TEXTS


def test_turns_system_prompts_and_answers_are_kept():
    (question,) = parse_prompts(
        b'{"turns": ["a", "b"], "system": "s", "answer": 4}', "x.jsonl"
    ).requests
    assert [(m.role, m.content) for m in question.messages] == [("system", "s"), ("user", "a")]
    assert (question.follow_ups, question.answer) == (("b",), "4")


def test_a_space_after_the_delimiter_is_not_part_of_the_prompt():
    assert read('id, prompt\n1, "a, b"\n2, c', "x.csv") == ["a, b", "c"]


def test_windows_punctuation_is_read():
    assert read("It’s “fine” – really", "x.txt", "cp1252") == ["It’s “fine” – really"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("x.txt", b" \n\n", "holds no prompts"),
        ("x.txt", b"%PDF-1.7\n\xe2\xe3", "looks like application/pdf"),
        ("x.txt", "日本語".encode()[:-1], "cut off"),
        ("x.parquet", b"PAR1", "cannot be read as Parquet"),
        ("x.xls", b"\xd0\xcf", "Save it as .xlsx"),
        ("x.txt", b"One stray NUL\0 is not UTF-16\n", "binary data"),
        ("x.xlsx", b"PK\x03\x04...", "Excel workbook"),
        ("x.csv", b"a,b\n1,2", "no column named prompt"),
        ("x.csv", b"prompt,Prompt\n1,2", "two columns named prompt"),
        ("x.csv", b"id,prompt\n1,one, two", "Row 2 of x.csv has 3 cells"),
        ("x.csv", b'id,prompt\n1,"cut', "unclosed quote"),
        ("x.jsonl", b'{"prompt": "a"}\n{"prompt": "b', "Line 2 of x.jsonl is not valid JSON"),
        ("x.json", b'[{"name": "a"}]', "Entry 1 of x.json has no prompt"),
        ("x.json", b'[{"prompt": 4}]', "not a text"),
        ("x.json", b'[{"role": "system", "content": "a"}]', "no user message"),
        ("x.json", b"[" * 10_000, "nested more than 200"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(name, data, message):
    with pytest.raises(UserError, match=message):
        parse_prompts(data, name)


def test_too_many_prompts_are_refused(monkeypatch):
    monkeypatch.setattr(budget, "MAX_PROMPTS", 3)
    with pytest.raises(UserError, match="more than 3 prompts"):
        read("a\nb\nc\nd", "x.txt")


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a")), min_size=1),
    st.sampled_from(",;\t"),
)
def test_whatever_a_spreadsheet_writes_is_read_back(texts, delimiter):
    texts = [f"x{text}" for text in texts]
    assert read(sheet([["id", "prompt"], *enumerate(texts)], delimiter), "x.csv") == texts


@settings(max_examples=int(os.environ.get("FUZZ", 400)))
@given(
    st.sampled_from(list(FILES)),
    st.integers(0, 120),
    st.integers(0, 9),
    st.binary(max_size=6) | st.text('",;\t\n[]{}:').map(str.encode),
)
def test_damage_gives_prompts_or_a_one_line_refusal(name, at, cut, junk):
    data = FILES[name].encode()
    try:
        requests = parse_prompts(data[:at] + junk + data[at + cut :], name).requests
    except UserError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert requests and all(question.text.strip() for question in requests)

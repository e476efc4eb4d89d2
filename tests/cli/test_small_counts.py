"""With one of everything, nothing says "1 tokens" or shows a value as Python would print it."""

import re
from pathlib import Path

import pytest

from tests.conftest import json_lines, slow_but, words_for

NOT_ENGLISH = re.compile(
    r"""
    (?<![\d.,])(?<!slot[ ])(?<!step[ ])\b1[ ](?:(?:new|more|output)[ ])?
        (?:token|step|trace|prompt|draft|answer|request|file|slot|candidate|run|line|row|layer)s\b
    | [a-z]\(s\)
    | \[['"] | \{' | \(\) | \[\] | \[\d+,[ ]\d+
    | \b(?:None|nan|True|False)\b
    """,
    re.VERBOSE,
)
TRACES = "a.json set stop.json"
SESSIONS = {
    "viewing": [
        "show a.json --breakdown --steps",
        "show set --breakdown",
        "show token.json --breakdown --steps",
        f"show {TRACES}",
        "runs .",
        "export a.json --out a.html",
        "export set --out a.csv",
    ],
    "judging": [
        "doctor a.json",
        "doctor set",
        f"doctor {TRACES}",
        "check a.json",
        "check token.json",
        "doctor token.json",
        "check set",
        "compare a.json stop.json",
        "compare set set",
        f"compare {TRACES}",
        "whatif a.json",
        "whatif set --exact",
    ],
    "replaying": [
        "replay a.json --out b.json",
        "replay set --out again",
        "replay PAIR --prompts log.jsonl --out log",
        "replay PAIR --prompt hi --completion ab --out c.json",
        "trace PAIR --max-new-tokens 2 --prompts log.jsonl --out anew",
        "inside a.json --step 0 --out inside.json",
    ],
    "measuring": [
        "bench PAIR --max-new-tokens 1 --prompts one.txt --out bench",
        "train TARGET --prompts two.txt --general one.txt --max-new-tokens 4 --steps 1 --out new",
    ],
}


def faults_in(text):
    """The lines that have such a form."""
    return [line for line in text.splitlines() if NOT_ENGLISH.search(line)]


@pytest.mark.parametrize(
    "text", ["Saved 1 traces.", "At most 1 new tokens", "stop (['12'], [])", "2 file(s)", "is None"]
)
def test_such_forms_are_found(text):
    assert faults_in(text)


@pytest.mark.parametrize("session", slow_but("viewing", SESSIONS))
def test_commands(session, cli, pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "400")  # so that no count is parted from its noun
    Path("one.txt").write_text("one\n")
    Path("two.txt").write_text("two\nthree\n")
    json_lines(Path("log.jsonl"), [{"prompt": "a", "completion": "ab", "stop": ["12"]}])
    stand_ins = {
        "PAIR": words_for({name: pair[name] for name in ("target", "drafter", "device")}),
        "TARGET": ["--target", pair["target"]],
    }
    recording = "trace PAIR --max-new-tokens 2 --block-size 2"  # one step, of one draft
    commands = [
        f"{recording} --prompt hi --out a.json",
        f"{recording} --prompt hi --stop 12 --out stop.json",
        "trace PAIR --max-new-tokens 1 --prompt hi --out token.json",  # no step at all
        f"{recording} --prompts one.txt --out set",
        *SESSIONS[session],
    ]
    faults = []
    for command in commands:
        words = [part for word in command.split() for part in stand_ins.get(word, [word])]
        printed = cli(*words) + cli.notices
        faults += [f"{command}: {line}" for line in faults_in(printed)]
    assert not faults, "\n".join(faults)

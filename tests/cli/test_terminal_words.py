"""What a command prints must make sense in a terminal, although the page shows the same report."""

import re

import pytest

from tests.features.doctor.answers import answers
from tracing.cli import main

OF_THE_PAGE = re.compile(r"click|hover|\bpress\b|button|\barrow\b|Settings ›|\bTrace \d", re.I)
COSTS = "1=10,8=12,64=30,draft=2"
COMMANDS = [
    "show example-arithmetic --breakdown",
    "show example-dspark --breakdown",
    "show SET --breakdown",
    "doctor example-fault",
    "doctor SET",
    "whatif example-arithmetic",
    "whatif SET",
    f"whatif example-arithmetic --exact --costs {COSTS}",
    "compare example-arithmetic example-fault",
    "compare example-arithmetic example-dflash example-dspark",
    "compare SET SET",
    "inside example-arithmetic --step 2",
    "show tests/inputs/llama-ngram.log",
    "doctor tests/inputs/llama-ngram.log",
    "runs",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_speaks_as_the_page_does(command, cli, tmp_path):
    if "SET" in command:
        for number, made in enumerate(answers("sums", 2, 0.9) + answers("poems", 2, 0.2)):
            made.save(tmp_path / "set" / f"{number:04}.json")
    printed = cli(*(tmp_path / "set" if word == "SET" else word for word in command.split()))
    assert printed.strip()
    assert not OF_THE_PAGE.findall(printed + cli.notices)


@pytest.mark.parametrize("command", ["", *main.COMMANDS])
def test_the_help_names_a_flags_value_by_what_it_is_and_a_switch_has_none(command, cli):
    printed = cli(*command.split(), "--help")
    usage = next(line for line in printed.splitlines() if "Usage:" in line)
    flags = printed.partition("─ Options")[2]
    assert "--help" in flags
    assert not re.findall(r"<(?:bool|str|path|int|float)", flags)
    assert "[[" not in usage
    assert usage.count("...") <= 1

"""Counts, lists and quotations in sentences."""

from dflash2.english import counted, in_a_sentence, quoted, value_in_words


def test_a_noun_agrees_with_its_count():
    assert [counted(n, "token") for n in (0, 1, 1200)] == ["0 tokens", "1 token", "1,200 tokens"]
    assert counted(2, "entry", "entries") == "2 entries"


def test_a_list_reads_as_a_sentence():
    lists = [in_a_sentence(range(length), "or") for length in range(4)]
    assert lists == ["", "0", "0 or 1", "0, 1 or 2"]


def test_a_quotation_is_as_it_was_typed_but_short_and_on_one_line():
    assert quoted("it's C:\\é") == "“it's C:\\é”"
    assert quoted("a\nb\x1b[0m") == "“a\\nb\\x1b[0m”"
    assert quoted("abcdef", longest=4) == "“abc…”"


def test_a_value_is_not_shown_as_python_would():
    values = [["12", "\n"], [], None, 0, False, [1, 14, 23], {"rope_type": "yarn", "factor": 4}]
    assert list(map(value_in_words, values)) == [
        "“12” and “\\n”",
        "none",
        "none",
        "0",
        "false",
        "1, 14 and 23",
        "rope_type=yarn, factor=4",
    ]

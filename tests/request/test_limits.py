"""A prompt file's limits count what it becomes, and not only its size on disk."""

import datetime
import io
import json
import random

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.capped import run_code
from tests.conftest import INPUTS
from tests.request import expanding
from tests.request.expanding import MAKERS, array_of, as_json, prompts
from tracing.request import budget, unpacking
from tracing.request.budget import CONTAINER_BYTES, TEXT_BYTES, VALUE_BYTES, Budget, TooLarge
from tracing.request.prompt_files import open_prompts, parse_prompts

# It prints each prompt's first line or the refusal, and the peak of the process that unpacks.
READ = """
import json, resource, sys
from dflash2.errors import UserError
from tracing.request.prompt_files import open_prompts

try:
    requests = open_prompts(sys.argv[1]).requests
    outcome = [request.text[:20].splitlines()[0] for request in requests]
except UserError as refusal:
    outcome = str(refusal)
print(json.dumps([outcome, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10]))
"""


def read_capped(path, mib=800, seconds=40):
    """A file's prompts as a list, or its refusal as a text."""
    process = run_code(READ, path, mib=mib, seconds=seconds)
    assert process.status == 0 and not process.err, process.err
    outcome, unpacking_mib = json.loads(process.out)
    assert unpacking_mib < 1200
    return outcome


def saved(folder, name, data):
    path = folder / name
    path.write_bytes(data)
    return path


def test_a_workbook_with_far_away_empty_cells_is_read():
    sheet = openpyxl.load_workbook(INPUTS / "wide.xlsx").active
    written = [cell.value for cell in sheet["A"][1:]]
    assert len(written) == 2000
    assert read_capped(INPUTS / "wide.xlsx", mib=200, seconds=10) == [text[:20] for text in written]


def test_a_text_that_every_row_repeats_counts_each_time():
    assert read_capped(INPUTS / "repeated.parquet", mib=200, seconds=10) == (
        "repeated.parquet grows past the limit of 1,024 MiB as it is read, because of the values "
        "in its rows, where a repeated value counts each time. Split it, or leave out what is not "
        "needed."
    )


@pytest.mark.slow
@pytest.mark.parametrize("item", [b"{}", b"[]", b"0", b'""'])
def test_120_mb_of_empty_values_are_refused_unparsed(tmp_path, item):
    path = saved(tmp_path, "x.json", array_of(item, 120_000_000 // (len(item) + 1)))
    assert "because of the number of its JSON values" in read_capped(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("objects_in_a_text.jsonl", "JSON values that its texts hold"),
        ("parts_of_a_response.jsonl", "its messages and their parts"),
        ("shared_text.json", "the fields that its 2,000 prompts share"),
        ("long_header.csv", "its columns' names"),
        ("wide_header.csv", "with 20,000,001 fields"),
        ("shared_string.xlsx", "a repeated text counts each time"),
        ("many_styles.xlsx", "its cells, texts and styles"),
        ("dictionary_in_one_list.parquet", "a repeated value counts each time"),
    ],
)
def test_a_refusal_names_what_grows(tmp_path, name, cause):
    assert cause in read_capped(saved(tmp_path, name, MAKERS[name](2000, 20_000_000)))


@pytest.mark.slow
@pytest.mark.parametrize("name", MAKERS)
def test_a_file_that_expands_a_little_is_read(tmp_path, name):
    chance = random.Random(name)
    rows = chance.randint(2, 300)
    path = saved(tmp_path, name, MAKERS[name](rows, chance.randint(1, 5000)))
    assert [request.text.splitlines()[0] for request in open_prompts(path).requests] == prompts(
        rows
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", MAKERS)
def test_a_file_that_expands_is_read_rightly_or_refused_at_a_limit(tmp_path, name):
    chance = random.Random(name)
    rows = chance.randint(300, 3000)
    size = chance.randint(17_000_000, 25_000_000)
    outcome = read_capped(saved(tmp_path, name, MAKERS[name](rows, size)))
    if isinstance(outcome, list):
        assert outcome == prompts(rows)
    else:
        assert outcome.startswith(name) and outcome.count(name) == 1
        assert "the limit of" in outcome or "more than 4,000,000 lines" in outcome


def varint(number, length):
    """A Thrift number, padded to so many bytes."""
    sevens = [(number << 1) >> (7 * place) & 0x7F for place in range(length)]
    return bytes([seven | 0x80 for seven in sevens[:-1]] + sevens[-1:])


@pytest.mark.slow
def test_false_sizes_in_a_parquet_footer_do_not_lift_the_limit(tmp_path):
    data = expanding.dictionary_that_reads_as_text(256, 30_000_000)
    metadata = pq.read_metadata(io.BytesIO(data))
    footer = data[-metadata.serialized_size - 8 :]
    group = metadata.row_group(0)
    false_footer = footer
    for size in (group.total_byte_size, group.column(1).total_uncompressed_size):
        false_footer = false_footer.replace(varint(size, 4), varint(100, 4))
    path = saved(tmp_path, "x.parquet", data.removesuffix(footer) + false_footer)
    assert pq.read_metadata(path).row_group(0).total_byte_size == 100
    assert "limit of 768 MiB of memory to unpack" in read_capped(path)


def test_a_part_that_many_sheets_share_counts_for_each():
    data = expanding.sheets_of_one_part(5000, expanding.sheet(0, after=" " * 10_000_000))
    with pytest.raises(TooLarge, match="over the limit of 128 MiB, unzipped"):
        parse_prompts(data, "x.xlsx")


def test_unpacking_is_ended_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKING_SECONDS", 0)
    with pytest.raises(TooLarge, match="limit of 0 seconds to unpack"):
        parse_prompts((INPUTS / "wide.xlsx").read_bytes(), "x.xlsx")


def test_a_chat_too_long_to_replay_can_still_be_counted_and_run():
    chat = [{"role": role, "content": "a"} for role in ("user", "assistant") * 10_000]
    file = parse_prompts(as_json(chat), "x.json")
    assert (file.count_answers(), len(file.to_run(print))) == (10_000, 1)
    with pytest.raises(TooLarge, match="each answer to replay has all the turns before it"):
        file.to_replay(print)


MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool"]), "content": st.sampled_from(["", "a"])}
)
ENTRIES = st.fixed_dictionaries(
    {"messages": st.lists(MESSAGES, max_size=6)},
    optional={"answer": st.sampled_from(["", "4"]), "response": st.sampled_from([{}, "b"])},
)


@given(st.lists(ENTRIES, max_size=3))
def test_the_count_of_answers_is_that_of_the_requests_to_replay(entries):
    file = parse_prompts(as_json([{"prompt": "a"}, *entries]), "x.json")
    assert file.count_answers() == len(file.answered())


TEXTS = st.text('a"\\,[{:é')
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
)


def price(value):
    """What a parsed value should have cost."""
    if isinstance(value, str):
        return TEXT_BYTES
    if not isinstance(value, list | dict):
        return 0
    inner = [*value, *value.values()] if isinstance(value, dict) else value
    return CONTAINER_BYTES + max(len(value) - 1, 0) * VALUE_BYTES + sum(map(price, inner))


@given(VALUES)
def test_json_is_charged_for_its_values_and_not_for_marks_in_its_texts(value):
    spending = Budget("x")
    spending.spend_on_json(json.dumps(value).encode(), "JSON")
    spending.spend(budget.MAX_READ_BYTES - price(value), "the rest")
    with pytest.raises(TooLarge):
        spending.spend(1, "one more")


def test_a_workbook_keeps_its_dates_its_gaps_and_its_rows_numbers():
    book = openpyxl.Workbook()
    book.active.append(["prompt", None, "day"])
    book.active.append(["a", 1.5, datetime.datetime(2020, 1, 2), True])
    book.active["B900000"] = "no prompt here"
    data = io.BytesIO()
    book.save(data)
    file = parse_prompts(data.getvalue(), "x.xlsx")
    (request,) = file.requests
    assert request.tags == {"column 2": "1.5", "day": "2020-01-02 00:00:00", "column 4": "True"}
    assert "Row 900000 of sheet Sheet is empty" in file.notices[0]


@pytest.mark.slow
def test_a_system_prompt_that_every_row_shares_is_held_once(tmp_path):
    system = pd.Categorical(["a" * 40_000]).repeat(20_000)  # 800 MB, written out
    pd.DataFrame({"prompt": prompts(20_000), "system": system}).to_parquet(tmp_path / "x.parquet")
    assert read_capped(tmp_path / "x.parquet", mib=400) == prompts(20_000)


@pytest.mark.slow
def test_a_log_of_token_ids_at_the_limit_of_size_is_read(tmp_path):
    choice = {"text": "b", "token_ids": random.Random(0).choices(range(50_000), k=4000)}
    line = as_json({"request": {"prompt": "a"}, "response": {"choices": [choice]}}) + b"\n"
    rows = budget.MAX_BYTES // len(line)
    assert read_capped(saved(tmp_path, "x.jsonl", line * rows), mib=1800) == ["a"] * rows


def test_a_dense_log_of_tools_grows_slowly_enough_to_be_read_at_the_limit_of_size(monkeypatch):
    properties = {name: {"type": "string"} for name in "abc"}
    parameters = {"type": "object", "properties": properties, "required": ["a"]}
    tool = {"type": "function", "function": {"name": "get", "parameters": parameters}}
    line = as_json({"messages": [{"role": "user", "content": "a"}], "tools": [tool] * 8}) + b"\n"
    growth = budget.MAX_READ_BYTES // budget.MAX_BYTES
    monkeypatch.setattr(budget, "MAX_READ_BYTES", growth * len(line) * 100)
    assert len(parse_prompts(line * 100, "x.jsonl").requests) == 100

"""Each warning names the line of the user's call, however deep it was given."""

import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import dflash2
import tracing
from tests.conftest import INPUTS, ROOT
from tests.released.commands import PAIR, working_in
from tests.released.releases import NEWEST

EXAMPLES = ROOT / "assets" / "examples"
MIXED = [EXAMPLES / "arithmetic.json.gz", EXAMPLES / "dspark.json.gz"]
OLDER_REDACTION = ROOT / "tests" / "features" / "export" / "dspark-older-redaction.json.gz"
GRAMMAR = {
    "messages": [{"role": "user", "content": "one"}],
    "response_format": {"type": "json_object"},
}
SERVER_LOGS = ["counters/vllm.log", INPUTS / "llama-stream.txt"]

# Each call stands on one line, which its warnings must name.
CALLS = {
    "record": lambda: tracing.record(GRAMMAR, **PAIR),
    "record_many": lambda: tracing.record_many([GRAMMAR], "grammar", **PAIR),
    "record_many of a file": lambda: tracing.record_many("long.txt", "a", skip_long=True, **PAIR),
    "replay": lambda: tracing.replay("sampled.json", selector=False),
    "replay of a text": lambda: tracing.replay(prompt=GRAMMAR, completion="abc", **PAIR),
    "replay_many": lambda: tracing.replay_many("half.jsonl", "replays", **PAIR),
    "check": lambda: tracing.check("ngram.json", drafter="drafter"),
    "inside": lambda: tracing.inside("sampled.json", [0], overrides={"mask_token_id": 5}),
    "calibrate": lambda: tracing.calibrate("damaged"),
    "load": lambda: tracing.load(OLDER_REDACTION),
    "summarize": lambda: tracing.summarize(MIXED),
    "breakdown": lambda: tracing.breakdown(MIXED),
    "steps": lambda: tracing.steps("damaged"),
    "slots": lambda: tracing.slots("damaged"),
    "whatif": lambda: tracing.whatif("damaged"),
    "whatif exactly": lambda: tracing.whatif("damaged", policies="verify:2"),
    "compare": lambda: tracing.compare("damaged", "damaged"),
    "compare servers": lambda: tracing.compare(*SERVER_LOGS),
    "scoreboard": lambda: tracing.scoreboard("damaged", "damaged"),
    "figures": lambda: tracing.figures(MIXED),
    "export": lambda: tracing.export("damaged", "steps.csv"),
    "to_html": lambda: tracing.to_html("damaged"),
}
# These give their notes in what they return, or have none.
NEVER_WARN = {
    "doctor",
    "engine_counters",
    "engine_speeds",
    "free_models",
    "json_schema",
    "list_runs",
    "load_proposer",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A release's files, and some that draw warnings."""
    folder = tmp_path_factory.mktemp("warnings")
    NEWEST.unpack(folder)
    with working_in(folder):
        tracing.record_many(["one", "two"], "damaged", **PAIR)
    (folder / "damaged" / "0002.json").write_text("{")
    (folder / "long.txt").write_text("one\n" + "long " * 1000)
    unanswered = '{"messages": [{"role": "user", "content": "one"}]}\n'
    shutil.copy(folder / "served.jsonl", folder / "half.jsonl")
    with (folder / "half.jsonl").open("a") as log:
        log.write(unanswered)
    return folder


def places_warned_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    ours = (tracing.SetWarning, tracing.RequestWarning, UserWarning)
    return {(warning.filename, warning.lineno) for warning in caught if warning.category in ours}


def place_of(call):
    return __file__, call.__code__.co_firstlineno


def test_each_function_has_a_case():
    functions = {name for name in tracing.__all__ if name.islower()}
    assert {case.split()[0] for case in CALLS} == functions - NEVER_WARN


@pytest.mark.parametrize("case", CALLS)
def test_a_warning_names_the_call(case, folder):
    with working_in(folder):
        assert places_warned_of(CALLS[case]) == {place_of(CALLS[case])}


def test_a_warning_in_a_thread_names_the_call():
    with ThreadPoolExecutor() as pool:
        places = places_warned_of(lambda: pool.submit(CALLS["summarize"]).result())
    assert places == {place_of(CALLS["summarize"])}


def test_a_call_from_a_callback_is_named_and_not_the_call_round_it(pair):
    def progress(text, share):
        CALLS["summarize"]()

    tracing.free_models()  # so that there is loading to tell of
    places = places_warned_of(lambda: tracing.record("one", progress=progress, **pair))
    assert places == {place_of(CALLS["summarize"])}


@pytest.mark.slow
def test_a_warning_from_within_the_drafter_names_the_loop_over_its_steps(pair, compile_with):
    compile_with(lambda graph, inputs: 1 / 0)
    target = dflash2.load_target(pair["target"], device="cpu")
    drafter = dflash2.load_drafter(pair["drafter"], device="cpu")
    commits = dflash2.generate(target, drafter, [1, 2], dflash2.Settings(max_new_tokens=4))
    with pytest.warns(UserWarning, match="runs eagerly") as caught:
        list(commits)
    eager = [warning for warning in caught if "runs eagerly" in str(warning.message)]
    assert {warning.filename for warning in eager} == {__file__}

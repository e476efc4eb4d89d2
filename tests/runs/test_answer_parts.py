"""The parts of an answer, as real chat templates mark them."""

import re
from itertools import groupby

import pytest

import tracing
from tests.builders import lengths, step, trace
from tracing.features.export.excerpt import excerpt
from tracing.features.export.redaction import redacted
from tracing.format.trace import Trace
from tracing.runs.tables.answer_parts import step_parts, token_parts

THOUGHT, CALL, CODE, TEXT = "reasoning", "tool call", "code", "other text"
CONTROL = r"<\|\w+\|>|</s>|\[/?[A-Z_]+\]"
CHAT = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
JSON = '{"name": "weather", "arguments": {"city": "Os}lo"}}'
FENCE = "```python\nx = 1\n```"


def split(text):
    """A token for each control token, and for each other character: so markers span many."""
    return re.findall(f"{CONTROL}|.", text, re.DOTALL)


def answered(answer, prompt=CHAT):
    """A trace of this answer, whose steps each give one token."""
    first, *later = split(answer)
    texts = [first, *split(prompt), *later]
    prompt_end = 1 + len(split(prompt))
    steps = [step([0], 0, token) for token in range(prompt_end, len(texts))]
    made = trace(steps, prompt=tuple(range(1, prompt_end)), spell=dict(enumerate(texts)))
    for token, text in enumerate(texts):
        made.tokens[token] = made.tokens[token].model_copy(update={"special": len(text) > 1})
    return made


def stretches(answer, prompt=CHAT):
    pairs = zip(token_parts(answered(answer, prompt)), split(answer), strict=True)
    return [
        (part, "".join(text for _, text in stretch))
        for part, stretch in groupby(pairs, lambda pair: pair[0])
    ]


ANSWERS = {
    "think block": [(TEXT, "<think>"), (THOUGHT, "Hm.</think>"), (TEXT, "\n\nYes.<|im_end|>")],
    "fence in reasoning": [(TEXT, "<think>"), (THOUGHT, "\n```py\nx</think>"), (TEXT, "No.")],
    "call in reasoning": [(TEXT, "<think>"), (THOUGHT, "Use <tool_call>?</think>"), (TEXT, "No.")],
    "Hermes": [(TEXT, "Wait.\n"), (CALL, f"<tool_call>\n{JSON}\n</tool_call><|im_end|>")],
    "two calls": [(CALL, f"<tool_call>{JSON}</tool_call>\n<tool_call>{JSON}</tool_call>")],
    "Qwen3.5": [
        (CALL, f"<tool_call>\n<function=run>\n<parameter=a>\n{FENCE}\n</parameter>\n</function>\n")
    ],
    "Mistral": [(TEXT, "[THINK]"), (THOUGHT, "Hm[/THINK]"), (CALL, "[TOOL_CALLS]f[ARGS]{}</s>")],
    "Llama's tag": [(CALL, '<|python_tag|>search.call(query="x")<|eom_id|>')],
    "Llama's function": [(CALL, '<function=f>{"a": 1}</function>'), (TEXT, " Done.")],
    "Llama's JSON": [(CALL, '{"type": "function", "name": "f", "parameters": {}}<|eot_id|>')],
    "Gemma 4": [
        (TEXT, "<|channel>thought"),
        (THOUGHT, "\nHm<channel|>"),
        (CALL, "<|tool_call>call:f{a:1}<tool_call|>"),
    ],
    "Harmony's call": [
        (TEXT, "<|channel|>analysis<|message|>"),
        (THOUGHT, "Hm.<|end|>"),
        (
            CALL,
            "<|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json"
            "<|message|>{}<|call|>",
        ),
    ],
    "Harmony's answer": [(TEXT, "<|channel|>final<|message|>"), (CODE, FENCE + "<|return|>")],
    "Muse Glimmer": [
        (TEXT, " to=self<|message|>"),
        (THOUGHT, "Hm.<|eom|>"),
        (CALL, "<|start|>assistant to=f<|message|><atem:function_calls>x<|eom|>"),
        (TEXT, "<|start|>assistant to=user<|message|>Yes.<|eot|>"),
    ],
    "bare call": [(CALL, JSON + "<|im_end|>")],
    "list of calls": [(CALL, f"[\n{JSON},\n{JSON}]"), (TEXT, "\nDone.")],
    "call cut short": [(CALL, JSON[:-9])],
    "JSON that is no call": [(TEXT, '{"name": "Ann", "age": 3}')],
    "fenced call": [(CODE, f"```json\n{JSON}\n```")],
    "fence": [(TEXT, "So:\n"), (CODE, FENCE), (TEXT, "\nDone.")],
    "indented fence": [(TEXT, "1. Run\n"), (CODE, "   ~~~\r\n   ls\r\n   ~~~"), (TEXT, "\r\n2.")],
    "fence after text": [(TEXT, "So: "), (CODE, FENCE), (TEXT, "\nDone.")],
    "unclosed fence": [(TEXT, "So:\n"), (CODE, "```\nx = 1\ny")],
    "fence in a longer one": [(CODE, f"````md\n{FENCE}\nmore\n````"), (TEXT, "\nDone.")],
    "markers in code": [(CODE, '```\nprint("<think>")\n```'), (TEXT, "\nDone.")],
    "quoted markers": [(TEXT, "Write `<think>`, `<tool_call>` or ```x```\nand go on.")],
}


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer_is_cut_at_its_markers(name):
    expected = ANSWERS[name]
    assert stretches("".join(text for _, text in expected)) == expected


@pytest.mark.parametrize(
    ("prompt", "part"),
    [
        (CHAT + "<think>\n", THOUGHT),
        (CHAT + "<think>\n\n</think>\n\n", TEXT),
        ("<|start|>assistant<|channel|>analysis<|message|>", THOUGHT),
        ("[INST]Hi[/INST][THINK]", THOUGHT),
        (CHAT + "```python\n", CODE),
        ("A raw completion:\n```python\n", CODE),
        (CHAT.replace("Hi", "Think in <think> tags"), TEXT),
        (CHAT.replace("Hi", "Mend this:\n```python\nx ="), TEXT),
    ],
)
def test_only_the_answers_own_turn_can_open_a_part_in_the_prompt(prompt, part):
    assert stretches("x = 1", prompt) == [(part, "x = 1")]


def test_a_step_that_spans_two_parts_belongs_to_that_of_its_first_token():
    spell = {0: "So", 1: ":", 2: "\n", 3: "```\n", 4: "x", 5: "\n```", 6: "\nDone", 9: "Hi"}
    steps = [step([1, 2, 3], 3, 4), step([5], 1, 6), step([1], 0, 1)]
    made = trace(steps, prompt=(9,), spell=spell)
    assert tracing.steps(made).part.tolist() == [TEXT, CODE, TEXT]
    assert step_parts(made, [2, 3, 6]) == [TEXT, CODE, TEXT]


@pytest.mark.parametrize("name", ["fence", "bare call", "think block", "Muse Glimmer"])
def test_an_excerpt_has_the_parts_that_its_steps_had_in_the_whole(name):
    whole = answered("".join(text for _, text in ANSWERS[name]))
    parts = tracing.steps(whole).part.tolist()
    for first in range(0, len(parts), 3):
        cut = excerpt(whole, range(first, len(parts)))
        assert step_parts(cut, [each.position for each in cut.steps]) == parts[first:]


def as_an_earlier_release_redacted(whole):
    """The redacted trace, read from JSON in which its steps have no part."""
    fields = redacted(whole).model_dump()
    for kept in fields["redacted"]["steps"]:
        del kept["part"]
    return Trace.model_validate(fields)


def test_redaction_keeps_the_part_of_each_step_and_not_of_each_token():
    spell = {1: "\n```\n", 3: "x", 9: "Hi"}
    safe = redacted(trace([step([3, 1], 2, 3), step([3], 1, 3)], prompt=(9,), spell=spell))
    assert tracing.steps(safe).part.tolist() == [TEXT, CODE]
    assert token_parts(safe) == ["unknown", TEXT, "unknown", "unknown", CODE, "unknown"]
    assert tracing.steps(redacted(safe)).part.tolist() == [TEXT, CODE]


def test_a_trace_that_was_redacted_without_parts_knows_only_its_reasoning():
    whole = answered(f"<think>Hm.</think>So:\n{FENCE}")
    before = tracing.steps(whole)
    after = tracing.steps(as_an_earlier_release_redacted(whole))
    assert after.thinking.tolist() == before.thinking.tolist() == (before.part == THOUGHT).tolist()
    assert after.part.tolist() == before.part.where(before.thinking, "unknown").tolist()


def test_an_answer_with_no_steps_has_a_part_for_its_one_token():
    assert token_parts(trace(lengths([]))) == [TEXT]

"""Requests as agents send them. Real vLLM's rendering of each is checked in tests/vllm."""

import json

from tests.conftest import INPUTS

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
ASKED = {"role": "user", "content": "Hi"}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def use(number):
    return {"type": "tool_use", "id": f"t{number}", "name": "read", "input": {"path": "é.txt"}}


def result(number, content):
    return {"type": "tool_result", "tool_use_id": f"t{number}", "content": content}


def call(number, **more):
    item = {"type": "function_call", "call_id": f"c{number}", "name": "read"}
    return item | {"arguments": '{"path":"é.txt"}'} | more


def output(number, content):
    return {"type": "function_call_output", "call_id": f"c{number}", "output": content}


def reasoning(words):
    return {"type": "reasoning", "summary": [], "content": [text(words, "reasoning_text")]}


def said(words, **more):
    return {"type": "message", "role": "assistant", "content": [text(words, "output_text")]} | more


def sample(name):
    return json.loads((INPUTS / name).read_text())


_MESSAGES = {
    "the sample": sample("anthropic.jsonl"),
    "a system text": {"system": "Be brief.", "messages": [ASKED]},
    "as Claude Code sends": {
        "system": [text("x-anthropic-billing-header: cch=1"), text("You code."), text("Be brief.")],
        "metadata": {"user_id": "u"},
        "tools": [{"name": "read", "input_schema": {"properties": {}}, "defer_loading": False}],
        "tool_choice": {"type": "auto"},
        "messages": [
            {"role": "user", "content": [text("<note>"), text("Read both.")]},
            {"role": "system", "content": "Plan first."},
            {"role": "assistant", "content": [text("Reading."), use(1), use(2)]},
            {
                "role": "user",
                "content": [
                    result(1, [text("a"), text("b")]),
                    result(2, "no such file") | {"is_error": True},
                    text("Go on."),
                ],
            },
        ],
    },
    "thinking and an effort": {
        "output_config": {"effort": "low"},
        "messages": [
            ASKED,
            {
                "role": "assistant",
                "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, use(1)],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1"}]},
        ],
    },
    "a template's arguments": {
        "stop_sequences": ["END"],
        "chat_template_kwargs": {"enable_thinking": False},
        "messages": [ASKED],
    },
}
MESSAGES = {name: {"model": "demo", "max_tokens": 9} | body for name, body in _MESSAGES.items()}

_FUNCTION = {"type": "function", "name": "read", "parameters": SCHEMA}
_RESPONSES = {
    "the sample": sample("responses.jsonl"),
    "as Codex sends": {
        "instructions": "You code.",
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "tools": [_FUNCTION | {"description": "Read a file.", "strict": False}],
        "input": [
            {"type": "message", "role": "developer", "content": [text("Be brief.", "input_text")]},
            {"role": "user", "content": [text("<note>", "input_text"), text("Hi", "input_text")]},
            reasoning("Hm."),
            said("Reading."),
            call(1),
            call(2),
            output(1, "a"),
            output(2, [text("b", "input_text"), text("c", "input_text")]),
        ],
    },
    "a namespace": {
        "tools": [
            {"type": "namespace", "name": "fs", "description": "Files.", "tools": [_FUNCTION]}
        ],
        "input": [ASKED, call(1, namespace="fs"), output(1, "a")],
    },
    "no reasoning": {"reasoning": {"effort": "none"}, "input": "Hi"},
    "a summary": {
        "input": [
            ASKED,
            {"type": "reasoning", "summary": [text("Greet.", "summary_text")]},
            {"role": "assistant", "content": "Hello"},
            {"role": "assistant", "content": "there"},
            ASKED,
        ]
    },
    "an unfinished answer": {"input": [ASKED, said("Well,", status="incomplete")]},
}
RESPONSES = {name: {"model": "demo"} | body for name, body in _RESPONSES.items()}

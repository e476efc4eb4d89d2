"""A request's tools, as each engine gives them to a chat template.

Templates print the tools as JSON, so a key that is added or moved changes the prompt's tokens.
"""

from typing import Any

from tracing.request.budget import MESSAGE_BYTES, Budget
from tracing.request.request import NoRequest
from tracing.request.values import Fields, as_object

_ALWAYS_GIVEN = ("name", "description", "parameters")
_GIVEN_IF_SET = ("strict", "defer_loading")


def functions_of(tools: Any, budget: Budget) -> list[Fields]:
    """The function of each of a chat request's tools, as the client wrote it."""
    tools = tools or []
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise NoRequest("has tools that are not a list of objects")
    budget.spend(len(tools) * MESSAGE_BYTES, "the number of its tools")
    functions = [tool.get("function", tool) for tool in tools]
    if not all(isinstance(as_object(function).get("name"), str) for function in functions):
        raise NoRequest("has a tool that is not a named function")
    return functions


def vllm_tools(functions: list[Fields]) -> list[Fields]:
    """The tools with vLLM's keys, in its order."""
    return [_tool(_known_keys(function)) for function in functions]


def served_tools(
    functions: list[Fields], choice: Any, response: Fields, budget: Budget
) -> list[Fields] | None:
    """The tools as SGLang or llama.cpp passed them, if a chat's response is from one of those."""
    if not functions:
        return None
    choices = response.get("choices")
    first_choice = as_object(choices[0]) if isinstance(choices, list) and choices else {}
    if "sglext" in response or first_choice.keys() & {"matched_stop", "response_token_ids"}:
        tools = _sglang_tools(functions, choice)
    elif "predicted_n" in as_object(response.get("timings")):
        tools = _llama_cpp_tools(functions)
    else:
        return None
    budget.spend(len(tools) * MESSAGE_BYTES, "the number of its tools")
    return tools


def _sglang_tools(functions: list[Fields], choice: Any) -> list[Fields]:
    """SGLang passes only the tools that may be called, and keeps the client's order of keys."""
    if choice == "none":
        return []
    if chosen := as_object(as_object(choice).get("function")).get("name"):
        functions = [function for function in functions if function["name"] == chosen]
    tools = []
    for function in functions:
        known = _known_keys(function)
        order = [key for key in (*function, "description", *known) if key in known]
        tools.append(_tool({key: known[key] for key in order}))
    return tools


def _llama_cpp_tools(functions: list[Fields]) -> list[Fields]:
    """llama.cpp passes three keys, and an empty value for one that the client left out."""
    return [
        _tool(
            {
                "name": function["name"],
                "description": function.get("description") or "",
                "parameters": function.get("parameters") or {},
            }
        )
        for function in functions
    ]


def _known_keys(function: Fields) -> Fields:
    definition = {key: function.get(key) for key in _ALWAYS_GIVEN}
    for key in _GIVEN_IF_SET:
        if function.get(key) is not None:
            definition[key] = function[key]
    return definition


def _tool(function: Fields) -> Fields:
    return {"type": "function", "function": function}

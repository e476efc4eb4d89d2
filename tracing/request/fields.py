"""A request's fields beside its messages. Each is used, known to change nothing, or named."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from dflash2.errors import UserError
from dflash2.settings import SAMPLING, Settings
from tracing.request.budget import Budget, TooLarge
from tracing.request.request import NoRequest
from tracing.request.values import unpacked

_LENGTH_LIMITS = (
    "max_completion_tokens",
    "max_tokens",
    "max_new_tokens",
    "n_predict",
    "max_output_tokens",
)
_READERS = {name: TypeAdapter(option.kind) for name, option in SAMPLING.items() if name != "stop"}
_TEMPLATE_FIELDS = ("documents", "add_generation_prompt", "continue_final_message")
_TAG_LENGTH = 200  # a longer value is no tag
NAME_LENGTH = 80  # a longer name of a field is cut
# These shape only the response, or the server's own work.
_HARMLESS = {
    *("stream", "stream_options", "logprobs", "top_logprobs", "prompt_logprobs", "n_probs"),
    *("user", "store", "service_tier", "priority", "request_id", "cache_prompt", "cache_salt"),
    *("prompt_cache_key", "parallel_tool_calls", "include_reasoning", "timings_per_token"),
    *("skip_special_tokens", "spaces_between_special_tokens", "include_stop_str_in_output"),
    *("return_token_ids", "return_spec_tokens_details", "return_logprob", "method", "url"),
    *("safety_identifier", "prompt_cache_retention", "prompt_cache_options", "return_tokens"),
    *("return_prompt_token_ids", "return_meta_info", "return_progress", "id_slot"),
    *("extra_headers", "max_retries", "num_retries", "drop_params"),
}
# These are harmless too, but in a data set they are its own columns.
_HARMLESS_IF_SENT = {"session_id", "timeout", "prediction"}
# These change the answer, except at the values given.
_NOT_HONOURED: dict[str, tuple[Any, ...]] = {
    "response_format": ({"type": "text"},),
    "tool_choice": ("auto", "none"),
    "modalities": (["text"],),
    **dict.fromkeys(("n", "best_of", "typical_p", "repeat_penalty", "length_penalty"), (1,)),
    **dict.fromkeys(
        (
            *("structured_outputs", "guided_json", "guided_regex", "guided_choice", "grammar"),
            *("guided_grammar", "json_schema", "regex", "ebnf", "logit_bias", "bad_words"),
            *("allowed_token_ids", "stop_token_ids", "ignore_eos", "min_tokens", "functions"),
            *("use_beam_search", "mirostat", "dry_multiplier", "xtc_probability", "suffix"),
            *("chat_template", "truncate_prompt_tokens", "thinking_token_budget", "lora_path"),
            *("image", "images", "image_data", "audio", "video", "mcp_servers"),
            *("context_management", "output_format"),
        ),
        (),
    ),
}
_ALSO_COLUMNS = ("n", "modalities", "output_format")  # that a data set may have of its own


def take_options(fields: dict[str, Any], lost: list[str], budget: Budget) -> dict[str, Any]:
    """Remove the sampling options from `fields`, and return them by their names in `Settings`.

    An invalid value is named in `lost`.
    """
    limits = [fields.pop(key) for key in _LENGTH_LIMITS if key in fields]
    given = {name: fields.pop(name) for name in SAMPLING if name in fields}
    if "repetition_penalty" in given:
        fields.pop("repeat_penalty", None)  # the same request, worded for llama.cpp too
    if limits:
        given["max_new_tokens"] = limits[0]
    options: dict[str, Any] = {}
    for name, value in given.items():
        try:
            options |= _as_option(name, value, budget)
        except TooLarge:
            raise
        except (ValidationError, UserError, TypeError):
            lost.append(f"{name} = {str(value)[:20]}, which is not a valid value")
    return options


def _as_option(name: str, written: Any, budget: Budget) -> dict[str, Any]:
    """The option that a sampling field sets, checked as `Settings` checks it; empty for none."""
    value = unpacked(written, budget) if name == "stop" else _READERS[name].validate_python(written)
    # A server takes -1 for "none".
    if value == -1 and name == "top_k":
        return {"top_k": 0}
    if value == -1 and name in ("seed", "max_new_tokens"):
        return {}
    if isinstance(value, dict):
        raise TypeError(f"{name} cannot be an object.")
    return {name: getattr(Settings(**{name: value}), name)}


def take_template_args(fields: dict[str, Any], budget: Budget) -> dict[str, Any]:
    """Remove the chat template's variables from `fields`, and return them."""
    given = unpacked(fields.pop("chat_template_kwargs", {}), budget)
    if not isinstance(given, dict):
        raise NoRequest("has chat_template_kwargs that are not an object")
    budget.check_width(len(given))
    arguments = {key: value for key, value in given.items() if value is not None}
    arguments |= {key: fields.pop(key) for key in _TEMPLATE_FIELDS if key in fields}
    if effort := fields.pop("reasoning_effort", None):
        return {"enable_thinking": effort != "none"} | arguments | {"reasoning_effort": effort}
    return arguments


def take_not_honoured(fields: dict[str, Any], sent: bool, tags: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the fields that change a server's answer, and are not honoured here.

    If the fields were `sent` to a server, any that is unknown may have changed the answer. Those
    that are known to change nothing are removed too. One that the log has among its `tags` was a
    column of the row that was sent, and stays.
    """
    not_honoured = {}
    for key, value in list(fields.items()):
        is_a_column = key in _ALSO_COLUMNS and not sent and "model" not in fields
        known = key in _NOT_HONOURED and not is_a_column
        changes_nothing = known and (not value or value in _NOT_HONOURED[key])
        if key in _HARMLESS or changes_nothing or (sent and key in _HARMLESS_IF_SENT):
            del fields[key]
        elif known or (sent and key not in ("model", "metadata") and key not in tags):
            not_honoured[key] = fields.pop(key)
    return not_honoured


def tags_of(*levels: dict[str, Any], budget: Budget) -> tuple[dict[str, str], list[str]]:
    """The leftover fields that are short enough to be tags, and the names of the others.

    The fields of a `metadata` object count too. A later level's field replaces an earlier one's.
    """
    fields: dict[str, Any] = {}
    for level in levels:
        if isinstance(level.get("metadata"), dict):
            budget.check_width(len(level["metadata"]))
            fields |= level.pop("metadata")
        fields |= level
    tags = {}
    unused = []
    for key, value in fields.items():
        if not isinstance(value, dict | list | bytes) and len(str(value)) <= _TAG_LENGTH:
            tags[key[:NAME_LENGTH]] = str(value)
        elif value:
            unused.append(key[:NAME_LENGTH])
    return tags, unused

"""A request's fields beside its messages. Each is used, known to change nothing, or named."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from dflash2.errors import UserError
from dflash2.settings import SAMPLING, Settings
from tracing.request.messages import unpacked
from tracing.request.request import NoRequest

_LENGTH_LIMITS = ("max_completion_tokens", "max_tokens", "max_new_tokens", "n_predict")
_READERS = {name: TypeAdapter(one.kind) for name, one in SAMPLING.items() if name != "stop"}
_TEMPLATE_FIELDS = ("documents", "add_generation_prompt", "continue_final_message")
_TAG_LENGTH = 200
# These shape only the response, or the server's own work.
_HARMLESS = {
    *("stream", "stream_options", "logprobs", "top_logprobs", "prompt_logprobs", "n_probs"),
    *("user", "store", "service_tier", "priority", "request_id", "cache_prompt", "cache_salt"),
    *("prompt_cache_key", "parallel_tool_calls", "include_reasoning", "timings_per_token"),
    *("skip_special_tokens", "spaces_between_special_tokens", "include_stop_str_in_output"),
    *("return_token_ids", "return_spec_tokens_details", "return_logprob", "method", "url"),
}
# These change the answer, except at the values given.
_NOT_HONOURED: dict[str, tuple[Any, ...]] = {
    "response_format": ({"type": "text"},),
    "tool_choice": ("auto", "none"),
    **dict.fromkeys(("n", "best_of", "typical_p", "repeat_penalty", "length_penalty"), (1,)),
    **dict.fromkeys(
        (
            *("structured_outputs", "guided_json", "guided_regex", "guided_choice", "grammar"),
            *("guided_grammar", "json_schema", "regex", "ebnf", "logit_bias", "bad_words"),
            *("allowed_token_ids", "stop_token_ids", "ignore_eos", "min_tokens", "functions"),
            *("use_beam_search", "mirostat", "dry_multiplier", "xtc_probability", "suffix"),
            *("chat_template", "truncate_prompt_tokens", "thinking_token_budget", "lora_path"),
            *("image", "images", "image_data", "audio", "video"),
        ),
        (),
    ),
}


def take_options(fields: dict[str, Any], lost: list[str]) -> dict[str, Any]:
    """Remove the sampling options from `fields`, and give them by their names in `Settings`."""
    limits = [fields.pop(key) for key in _LENGTH_LIMITS if key in fields]
    given = {name: fields.pop(name) for name in SAMPLING if name in fields}
    if "repetition_penalty" in given:
        fields.pop("repeat_penalty", None)  # the same request, worded for llama.cpp too
    options: dict[str, Any] = {}
    for name, value in (given | ({"max_new_tokens": limits[0]} if limits else {})).items():
        try:
            read = unpacked(value) if name == "stop" else _READERS[name].validate_python(value)
            if read == -1 and name in ("top_k", "seed", "max_new_tokens"):  # a server's "none"
                options |= {"top_k": 0} if name == "top_k" else {}
            elif isinstance(read, dict):
                raise TypeError
            else:
                options[name] = getattr(Settings(**{name: read}), name)
        except (ValidationError, UserError, TypeError):
            lost.append(f"{name} = {str(value)[:20]}, which is not a valid value")
    return options


def take_template_args(fields: dict[str, Any]) -> dict[str, Any]:
    given = unpacked(fields.pop("chat_template_kwargs", {}))
    if not isinstance(given, dict):
        raise NoRequest("has chat_template_kwargs that are not an object")
    arguments = {key: value for key, value in given.items() if value is not None}
    arguments |= {key: fields.pop(key) for key in _TEMPLATE_FIELDS if key in fields}
    if effort := fields.pop("reasoning_effort", None):
        return {"enable_thinking": effort != "none"} | arguments | {"reasoning_effort": effort}
    return arguments


def take_not_honoured(fields: dict[str, Any], sent: bool) -> dict[str, Any]:
    """If the fields were `sent` to a server, any that is unknown may have changed the answer."""
    found = {}
    for key, value in list(fields.items()):
        a_column = key == "n" and not sent and "model" not in fields
        known = key in _NOT_HONOURED and not a_column
        if key in _HARMLESS or (known and (not value or value in _NOT_HONOURED[key])):
            del fields[key]
        elif known or (sent and key not in ("model", "metadata")):
            found[key] = fields.pop(key)
    return found


def tags_of(*levels: dict[str, Any]) -> tuple[dict[str, str], list[str]]:
    """Of what is left: the short values, and the names of the others."""
    fields: dict[str, Any] = {}
    for level in levels:
        fields |= level.pop("metadata") if isinstance(level.get("metadata"), dict) else {}
        fields |= level
    tags, unused = {}, []
    for key, value in fields.items():
        if not isinstance(value, dict | list | bytes) and len(str(value)) <= _TAG_LENGTH:
            tags[key[:80]] = str(value)
        elif value:
            unused.append(key[:80])
    return tags, unused

"""Shapes that are known and not read. Each is named, since half reading it runs another request."""

from collections.abc import Callable
from typing import Any

from tracing.request.names import prompt_key_of
from tracing.request.request import NoRequest
from tracing.request.values import Fields, as_object, as_text, objects_in, type_of

_OLLAMA_OPTIONS = {
    *("temperature", "top_p", "top_k", "min_p", "seed", "stop", "repeat_penalty"),
    *("num_predict", "num_ctx", "num_gpu", "num_thread"),
}
_CONVERSE_BLOCKS = {"toolUse", "toolResult", "reasoningContent", "cachePoint", "guardContent"}


def refuse_other_shapes(fields: Fields, address: str, response: Any) -> None:
    """Raise `NoRequest` with the name of an entry's shape, if it is one that is not read.

    `address` is the path or URL that a log gives for the request, and may be empty.
    """
    if _is_ollama(fields, address, as_object(response)):
        raise NoRequest("is a request for Ollama's own API, which is not read")
    counts_an_answer = "completion_tokens" in as_object(fields.get("meta_info"))
    if counts_an_answer and prompt_key_of(fields) == "text":
        raise NoRequest("is an answer of SGLang's /generate, without the request that it answers")
    shapes = _SHAPES if prompt_key_of(fields) else _SHAPES_WITH_OTHER_PROMPTS | _SHAPES
    for name, fits in shapes.items():
        if fits(fields):
            raise NoRequest(f"is {name}, which is not read")


def _turns(fields: Fields) -> list[Fields]:
    return objects_in(fields.get("messages") or fields.get("input") or fields.get("prompt"))


def _blocks(fields: Fields) -> list[Fields]:
    return [block for turn in _turns(fields) for block in objects_in(turn.get("content"))]


def _is_ollama(fields: Fields, address: str, response: Fields) -> bool:
    if "model" not in fields or not fields.keys() & {"messages", "prompt"} or "/v1/" in address:
        return False
    return bool(
        address.endswith(("/api/chat", "/api/generate"))
        or as_object(fields.get("options")).keys() & _OLLAMA_OPTIONS
        or "keep_alive" in fields
        or ("stream" in fields and fields.keys() & {"think", "format", "raw"})
        or {"done", "eval_count"} <= response.keys()
    )


def _is_gemini(fields: Fields) -> bool:
    contents = fields.get("contents")
    if any("parts" in turn for turn in [as_object(contents), *objects_in(contents)]):
        return True
    return bool(contents and fields.keys() & {"generationconfig", "generation_config", "model"})


def _is_converse(fields: Fields) -> bool:
    untyped = [block for block in _blocks(fields) if not type_of(block)]
    if any(block.get(key) for block in untyped for key in _CONVERSE_BLOCKS):
        return True
    has_its_fields = fields.keys() & {"modelid", "inferenceconfig", "toolconfig"}
    has_its_system = any(not type_of(block) for block in objects_in(fields.get("system")))
    return bool(untyped and (has_its_fields or has_its_system))


def _is_bedrock_log(fields: Fields) -> bool:
    return "modelid" in fields and "inputBodyJson" in as_object(fields.get("input"))


def _is_cohere(fields: Fields) -> bool:
    has_its_fields = fields.keys() & {"chat_history", "preamble"}
    return bool(isinstance(fields.get("message"), str) and has_its_fields)


def _is_tgi(fields: Fields) -> bool:
    return isinstance(fields.get("inputs"), str) and isinstance(fields.get("parameters"), dict)


def _is_old_anthropic(fields: Fields) -> bool:
    return {"prompt", "max_tokens_to_sample"} <= fields.keys()


def _is_embedding(fields: Fields) -> bool:
    if "model" not in fields or prompt_key_of(fields) != "input":
        return False
    texts = fields["input"]
    is_a_batch = isinstance(texts, list) and not objects_in(texts) and len(fields) == 2
    return is_a_batch or bool(fields.keys() & {"encoding_format", "dimensions"})


def _is_ai_sdk(fields: Fields) -> bool:
    kinds = ("tool-call", "tool-result")
    return any(type_of(block) in kinds and "toolName" in block for block in _blocks(fields))


def _has_parts(fields: Fields) -> bool:
    return any(
        turn.get("role") and turn.get("parts") and not turn.get("content")
        for turn in _turns(fields)
    )


def _is_langchain(fields: Fields) -> bool:
    for turn in _turns(fields):
        is_dumped = type_of(turn) in ("human", "ai") and turn.keys() & {"content", "data"}
        if {"lc", "kwargs"} <= turn.keys() or (is_dumped and "role" not in turn):
            return True
    return False


def _is_transcript(fields: Fields) -> bool:
    is_claude_code = {"sessionid", "uuid", "type", "message"} <= fields.keys()
    is_codex = {"timestamp", "type", "payload"} <= fields.keys()
    kinds = ("session_meta", "response_item", "event_msg", "turn_context")
    return is_claude_code or (is_codex and as_text(fields["type"]) in kinds)


# These keep their prompt under a name that is not read.
_SHAPES_WITH_OTHER_PROMPTS: dict[str, Callable[[Fields], bool]] = {
    "a Gemini request": _is_gemini,
    "a Cohere chat request": _is_cohere,
    "a request for Text Generation Inference's own API": _is_tgi,
    "a line of a Claude Code or Codex transcript": _is_transcript,
}
_SHAPES: dict[str, Callable[[Fields], bool]] = {
    "a Bedrock Converse request": _is_converse,
    "a record of Bedrock's invocation log": _is_bedrock_log,
    "a request for Anthropic's Text Completions": _is_old_anthropic,
    "a request for embeddings": _is_embedding,
    "a chat in the form of Vercel's AI SDK": _is_ai_sdk,
    "a chat of messages with parts, as Gemini, OpenTelemetry or the AI SDK writes it": _has_parts,
    "a chat in LangChain's form": _is_langchain,
}

"""The parts of an answer: reasoning, tool calls, code and other text.

A part runs from its opening marker to its closing one, or to the end of the answer. Parts do not
nest, so a fence inside reasoning is reasoning. docs/using.md gives the rules and their limits.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import Literal, NamedTuple, get_args

from tracing.format.tokens import pieces
from tracing.format.trace import Redacted, Trace

AnswerPart = Literal["reasoning", "tool call", "code", "other text", "unknown"]
ANSWER_PARTS: tuple[AnswerPart, ...] = get_args(AnswerPart)


class _Markers(NamedTuple):
    """How some chat templates open and close a part, as regular expressions."""

    part: AnswerPart
    opening: str
    closing: str


_MESSAGE_END = r"<\|(?:end|call|eom|eot)\|>"
_MARKERS = (
    _Markers("reasoning", r"<(?:\w{1,16}:)?think>", r"</(?:\w{1,16}:)?think>"),
    _Markers("reasoning", r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    _Markers("reasoning", r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    _Markers("reasoning", r"<\|channel\|>analysis<\|message\|>", _MESSAGE_END),  # Harmony
    _Markers("reasoning", r"to=self<\|message\|>", _MESSAGE_END),  # Muse Glimmer
    # Qwen's JSON and XML forms, GLM, MiniMax, Seed and others.
    _Markers("tool call", r"<(?:\w{1,16}[:_])?tool_call>", r"</(?:\w{1,16}[:_])?tool_call>"),
    _Markers("tool call", r"<tool_calls>", r"</tool_calls>"),
    _Markers("tool call", r"<(?:\w{1,16}:)?function_calls>", r"</(?:\w{1,16}:)?function_calls>"),
    _Markers("tool call", r"<function=", r"</function>"),  # Llama 3.1
    _Markers("tool call", r"<\|python_tag\|>", r"<\|eo[mt]_id\|>"),  # Llama 3
    _Markers("tool call", r"<\|python_start\|>", r"<\|python_end\|>"),  # Llama 4
    _Markers("tool call", r"\[TOOL_CALLS\]", r"</s>"),  # Mistral
    _Markers("tool call", r"<\|tool_call>", r"<tool_call\|>"),  # Gemma 4
    _Markers("tool call", r"<\|tool_calls_section_begin\|>", r"<\|tool_calls_section_end\|>"),
    _Markers("tool call", r"<｜tool▁calls▁begin｜>", r"<｜tool▁calls▁end｜>"),
    _Markers("tool call", r"<｜DSML｜\w{1,16}_calls>", r"</｜DSML｜\w{1,16}_calls>"),
    # Harmony and Muse Glimmer: a message that is addressed to a tool.
    _Markers(
        "tool call",
        r"(?:<\|start\|>assistant ?)?(?:<\|channel\|>\w{1,16} )?"
        r"\bto=(?!self<|user<)[^\n]{1,160}?<\|message\|>",
        _MESSAGE_END,
    ),
)
# Control tokens that are only a piece of an opening marker.
_MARKER_PIECES = ("<|channel|>", "<|channel>", "<|constrain|>", "<|message|>")

_LINE_START = r"(?:^|(?<=think>)|(?<=THINK\])|(?<=\|>))[ \t]*"
# A fence begins a line. After other text, it counts only if it names its language.
_FENCE = rf"{_LINE_START}(?:`{{3,}}[^`\n]*|~{{3,}}[^~\n]*)$|`{{3,}}[\w+#-]+[ \t\r]*$"
# An object, or a list of them, that has both keys near its start.
_JSON_CALL = (
    rf"{_LINE_START}(?:\[\s*)?\{{"
    r'(?=[^}]{0,200}"name"\s*:)(?=[^}]{0,200}"(?:arguments|parameters)"\s*:)'
)
_OPENING = re.compile(
    "(?<!`)(?:"  # prose quotes a marker in backticks
    + "".join(f"(?P<marker{row}>{markers.opening})|" for row, markers in enumerate(_MARKERS))
    + f"(?P<fence>{_FENCE})|(?P<json>{_JSON_CALL}))",
    re.MULTILINE,
)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"?|[\[\]{}]', re.DOTALL)


class _Span(NamedTuple):
    """The characters of one part, from `start` to before `end`."""

    part: AnswerPart
    start: int
    end: int


def token_parts(trace: Trace) -> list[AnswerPart]:
    """The part of each output token. In a redacted trace, most are unknown."""
    return _parts_and_the_next(trace)[:-1]


def step_parts(trace: Trace, positions: Iterable[int]) -> list[AnswerPart]:
    """The part of each step, real or simulated, whose anchor is at one of these positions.

    A step belongs, with all its tokens, to the part of the first token that it gives.
    """
    parts = _parts_and_the_next(trace)
    prompt_length = len(trace.prompt.token_ids)
    return [parts[position + 1 - prompt_length] for position in positions]


def thinking(trace: Trace) -> list[bool]:
    """For each output token, whether reasoning is open after it."""
    return [part == "reasoning" for part in _parts_and_the_next(trace)[1:]]


def _parts_and_the_next(trace: Trace) -> list[AnswerPart]:
    """The part of each output token, and then the part that is still open after the last."""
    if trace.redacted:
        return _kept_parts(trace, trace.redacted)
    ids = trace.text_ids
    prompt_length = len(trace.prompt.token_ids)
    moved = min(trace.excerpt.tokens_before, prompt_length) if trace.excerpt else 0
    answer_start = prompt_length - moved
    answer_ids = ids[answer_start:]
    texts = [*pieces(answer_ids, trace.tokens), ""]
    # The answer begins a line, whatever its prompt ends with.
    lead = _open_turn(trace, ids[:answer_start]) + "\n"
    parts = _parts_of(texts, lead)
    is_special = [trace.tokens[token].special for token in answer_ids]
    is_blank = [
        special or not text.strip() for special, text in zip(is_special, texts, strict=False)
    ]
    return _without_blank_stretches(parts, [*is_blank, True])[moved:]


def _kept_parts(trace: Trace, kept: Redacted) -> list[AnswerPart]:
    """What redaction left of the parts: the reasoning, and the part that each step began in."""
    open_before = [False, *kept.thinking]
    parts: list[AnswerPart] = ["reasoning" if is_open else "unknown" for is_open in open_before]
    prompt_length = len(trace.prompt.token_ids)
    for step, kept_step in zip(trace.steps, kept.steps or (), strict=False):
        if kept_step.part != "unknown":
            parts[step.position + 1 - prompt_length] = kept_step.part
    return parts


def _open_turn(trace: Trace, prompt_ids: Sequence[int]) -> str:
    """The prompt's text after its last control token, where a template may open a part."""
    start = len(prompt_ids)
    while start and not _ends_earlier_parts(trace, prompt_ids[start - 1]):
        start -= 1
    return "".join(pieces(prompt_ids[start:], trace.tokens))


def _ends_earlier_parts(trace: Trace, token: int) -> bool:
    """Whether a token is a control token, such as a turn's start, that opens no part itself."""
    if not trace.tokens[token].special:
        return False
    (text,) = pieces([token], trace.tokens)
    return text not in _MARKER_PIECES and not _OPENING.match(text)


def _parts_of(texts: Sequence[str], lead: str) -> list[AnswerPart]:
    """The part of each of the tokens that follow `lead`: that of its first visible character."""
    spans = _spans(lead + "".join(texts))
    span = next(spans, None)
    parts: list[AnswerPart] = []
    for text, start in zip(texts, accumulate(map(len, texts), initial=len(lead)), strict=False):
        place = start
        if text.strip():
            place += len(text) - len(text.lstrip())
        while span and span.end <= place:
            span = next(spans, None)
        parts.append(span.part if span and span.start <= place else "other text")
    return parts


def _spans(text: str) -> Iterator[_Span]:
    """Yield a text's marked parts in order. One that is never closed ends beyond the text."""
    place = 0
    while opening := _OPENING.search(text, place):
        span = _span_from(opening, text)
        yield span
        place = span.end
        if place > len(text):
            return


def _span_from(opening: re.Match[str], text: str) -> _Span:
    if opening["json"]:
        return _Span("tool call", opening.start(), _end_of_json(text, opening.start()))
    if opening["fence"]:
        fence = re.findall("`+|~+", opening[0])[0]
        closing = rf"(?<!{fence[0]}){fence}+(?=[ \t\r]*(?:\n|<|\Z))"
        return _Span("code", opening.start(), _end_of(closing, text, opening.end()))
    markers = _MARKERS[int(str(opening.lastgroup).removeprefix("marker"))]
    # Reasoning begins after its marker, as the released column `thinking` has it.
    start = opening.end() if markers.part == "reasoning" else opening.start()
    return _Span(markers.part, start, _end_of(markers.closing, text, opening.end()))


def _end_of(closing: str, text: str, start: int) -> int:
    match = re.compile(closing).search(text, start)
    return match.end() if match else len(text) + 1


def _end_of_json(text: str, start: int) -> int:
    """Where the brackets that open at `start` are all closed. The JSON need not be valid."""
    depth = 0
    for match in _STRING_OR_BRACKET.finditer(text, start):
        if match[0] in ("{", "["):
            depth += 1
        elif match[0] in ("}", "]"):
            depth -= 1
        if depth == 0:
            return match.end()
    return len(text) + 1


def _without_blank_stretches(parts: list[AnswerPart], is_blank: list[bool]) -> list[AnswerPart]:
    """Give the white space and control tokens round code or a tool call to that part.

    Otherwise an answer that is one call would have its end token as other text.
    """
    joined: list[AnswerPart] = []
    for part, stretch in groupby(parts):
        start = len(joined)
        end = start + len(list(stretch))
        owner = part
        if part == "other text" and all(is_blank[start:end]):
            neighbours = [*joined[-1:], *parts[end : end + 1]]
            owner = next((other for other in neighbours if other != "reasoning"), part)
        joined += [owner] * (end - start)
    return joined

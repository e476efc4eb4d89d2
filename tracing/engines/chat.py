"""The tokenizer's part: rendering a conversation, and finding each token's bytes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from transformers.convert_slow_tokenizer import bytes_to_unicode

from dflash2.advice import Advice, Drop, Use
from dflash2.errors import UserError
from tracing.engines.chat_template import (
    ChatTemplate,
    Tools,
    refuse_template_options,
    with_system_prompt,
)
from tracing.engines.logged_text import OWN_MODEL
from tracing.format.trace import Message, Prompt, Token
from tracing.request.request import EMPTY_PROMPT, TokenPrompt

# How a text begins that has been through a chat template.
_TEMPLATED = re.compile(r"\s*(<[|｜]\S{1,40}?[|｜]>|<s>|<bos>|<start_of_turn>|\[INST\])")
_SURROGATE = re.compile("[\ud800-\udfff]")
# A notice is saved in the trace, so it names no flag or field.
_TEMPLATED_TWICE = (
    "The prompt seems to be in a chat template already, and is put in the target's too. "
    "To send it as it is, run it as raw text."
)
_UNCHECKED_IDS = (
    "The file has the prompt only as token ids, so nothing shows that they are of the target's "
    "tokenizer. Check that the prompt reads as it should."
)
_RAW_PROMPT = Advice("A raw prompt (", Use("raw"), ")")
_CHECKED_CHARACTERS = 24  # of a logged text, to look for in what its token ids spell
# A byte-level tokenizer writes each byte as one printable character.
_BYTE_OF = {character: byte for byte, character in bytes_to_unicode().items()}


class Chat:
    """A target's tokenizer, with its chat template."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.template = ChatTemplate(tokenizer)
        backend = getattr(tokenizer, "backend_tokenizer", None)
        self._byte_level = "ByteLevel" in repr(getattr(backend, "decoder", None))
        self._added_tokens = dict(tokenizer.added_tokens_decoder)
        self._vocabulary_size = len(tokenizer)
        self._tokens: dict[int, Token] = {}

    def render(
        self,
        messages: Sequence[Message],
        system: str | None = None,
        reasoning: str | None = None,
        raw: bool = False,
        template_args: dict[str, Any] | None = None,
        tools: Tools = (),
    ) -> Prompt:
        """The prompt for a conversation: its text as the target reads it, and its token ids.

        `system` replaces the conversation's system prompt, and `reasoning` replaces the reasoning
        setting in `template_args`.
        """
        text = _last_user_text(messages)
        if not text.strip():
            raise UserError(EMPTY_PROMPT)
        if _SURROGATE.search((system or "") + "".join(message.content for message in messages)):
            raise UserError("The prompt is not valid Unicode. Check its encoding.")
        if raw:
            refuse_template_options(_RAW_PROMPT, system, reasoning, template_args)
            if tools or len(messages) > 1:
                raise UserError(
                    Advice(
                        "A raw prompt skips the chat template, so it takes no tools and no earlier "
                        "turns. ",
                        Drop("raw"),
                        ", or send one message alone.",
                    )
                )
            return Prompt(text=text, rendered=text, token_ids=self.tokenizer.encode(text))
        if not self.tokenizer.chat_template:
            raise UserError(
                Advice(
                    "The target has no chat template. Use ",
                    Use("raw", True),
                    " for a plain completion.",
                )
            )
        arguments = dict(template_args or {})
        if messages[-1].role == "assistant" and not arguments.get("continue_final_message"):
            raise UserError("The conversation ends with the assistant. End it with a user message.")
        if system:
            messages = with_system_prompt(messages, system)
        if reasoning:
            arguments.pop("reasoning_effort", None)
            arguments |= self.template.reasoning_arguments(reasoning)
        rendered = self.template.apply(messages, tools, arguments)
        notices = self.template.left_out(rendered, messages, tools, arguments)
        if _TEMPLATED.match(text):
            notices.append(_TEMPLATED_TWICE)
        return Prompt(
            text=text,
            messages=list(messages),
            template_args=arguments,
            tools=list(tools),
            notices=notices,
            rendered=rendered,
            token_ids=self.encode(rendered),
        )

    def prompt_of_ids(self, tokens: TokenPrompt) -> Prompt:
        """The prompt that a file gives as token ids. Another tokenizer's are refused."""
        if max(tokens.ids) >= self._vocabulary_size:
            raise UserError("The file has token ids past the target's vocabulary. " + OWN_MODEL)
        rendered = str(self.tokenizer.decode(tokens.ids))
        if not tokens.text.startswith(rendered):  # the file's text may go on into the answer
            self.check_ids(tokens.ids, tokens.text)
        notices = [] if tokens.text else [_UNCHECKED_IDS]
        return Prompt(text=rendered, rendered=rendered, token_ids=tokens.ids, notices=notices)

    def check_ids(self, ids: list[int], text: str) -> None:
        """Refuse token ids that do not spell the beginning of a logged text.

        A server's text has its control tokens or leaves them out, as the request says.
        """
        spelled = b"".join(bytes.fromhex(self.token(token_id).bytes) for token_id in ids)
        with_control_tokens = spelled.decode(errors="replace")
        beginning = text.strip()[:_CHECKED_CHARACTERS]
        if beginning not in self.decode(ids) and beginning not in with_control_tokens:
            raise UserError(
                "The log's token ids do not spell its text with this tokenizer. " + OWN_MODEL
            )

    def encode(self, text: str) -> list[int]:
        """The token ids of a text, with no special tokens added."""
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, ids: Iterable[int]) -> str:
        """The text of these ids, without special tokens and ids that the tokenizer lacks."""
        known = [token for token in ids if token < self._vocabulary_size]
        return str(self.tokenizer.decode(known, skip_special_tokens=True))

    def token(self, token_id: int) -> Token:
        """A token as a trace stores it."""
        if token_id not in self._tokens:
            special = token_id in self._added_tokens and self._added_tokens[token_id].special
            self._tokens[token_id] = Token(bytes=self._bytes(token_id).hex(), special=special)
        return self._tokens[token_id]

    def spelling(self, token_id: int) -> bytes:
        """The bytes that a token adds to an answer. As in vLLM, a control token adds none."""
        token = self.token(token_id)
        return b"" if token.special else bytes.fromhex(token.bytes)

    def _bytes(self, token_id: int) -> bytes:
        if token_id in self._added_tokens:
            return str(self._added_tokens[token_id].content).encode()
        if token_id >= self._vocabulary_size:
            return b""  # a model's vocabulary is often padded past its tokenizer's
        piece = self.tokenizer.convert_ids_to_tokens(token_id)
        if piece is None:
            return b""
        if self._byte_level and all(character in _BYTE_OF for character in piece):
            return bytes(_BYTE_OF[character] for character in piece)
        # SentencePiece writes a lone byte as <0xAB>, and a space as ▁.
        if lone_byte := re.fullmatch(r"<0x([0-9A-Fa-f]{2})>", piece):
            return bytes.fromhex(lone_byte[1])
        return str(piece).replace("▁", " ").encode()


def _last_user_text(messages: Sequence[Message]) -> str:
    for message in reversed(messages):
        if message.role == "user":
            return message.content
    return ""

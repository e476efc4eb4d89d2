"""The tokenizer's part: rendering a conversation, and finding each token's bytes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from transformers.convert_slow_tokenizer import bytes_to_unicode

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.chat_template import ChatTemplate, Tools
from tracing.format.trace import Message, Prompt, Token
from tracing.request.request import EMPTY_PROMPT

_TEMPLATED = re.compile(r"\s*(<[|｜]\S{1,40}?[|｜]>|<s>|<bos>|<start_of_turn>|\[INST\])")
# A notice is saved in the trace, so it names no flag or field.
_TEMPLATED_TWICE = (
    "The prompt seems to be in a chat template already, and is put in the target's too. "
    "To send it as it is, run it as raw text."
)
_BYTE_OF = {character: byte for byte, character in bytes_to_unicode().items()}


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self.template = tokenizer, ChatTemplate(tokenizer)
        backend = getattr(tokenizer, "backend_tokenizer", None)
        self._byte_level = "ByteLevel" in repr(getattr(backend, "decoder", None))
        self._added = dict(tokenizer.added_tokens_decoder)
        self._size = len(tokenizer)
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
        """`system` and `reasoning` take the place of the conversation's and the arguments' own."""
        text = next((m.content for m in reversed(messages) if m.role == "user"), "")
        if not text.strip():
            raise UserError(EMPTY_PROMPT)
        if re.search("[\ud800-\udfff]", (system or "") + "".join(m.content for m in messages)):
            raise UserError("The prompt is not valid Unicode. Check its encoding.")
        bare = not (system or reasoning or template_args or tools or len(messages) > 1)
        if raw:
            if not bare:
                raise UserError(
                    "A raw prompt skips the chat template, so it takes no system prompt, "
                    "turns, tools or reasoning setting. Drop those, or drop raw."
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
            rest = [m for m in messages if m.role not in ("system", "developer")]
            messages = [Message(role="system", content=system), *rest]
        if reasoning:
            arguments.pop("reasoning_effort", None)
            arguments |= self.template.reasoning_arguments(reasoning)
        rendered = self.template.apply(messages, tools, arguments)
        notices = self.template.left_out(rendered, messages, tools, arguments)
        return Prompt(
            text=text,
            messages=list(messages),
            template_args=arguments,
            tools=list(tools),
            notices=notices + [_TEMPLATED_TWICE] * bool(_TEMPLATED.match(text)),
            rendered=rendered,
            token_ids=self.encode(rendered),
        )

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, ids: Iterable[int]) -> str:
        known = [token for token in ids if token < self._size]
        return str(self.tokenizer.decode(known, skip_special_tokens=True))

    def token(self, token_id: int) -> Token:
        if token_id not in self._tokens:
            special = token_id in self._added and self._added[token_id].special
            self._tokens[token_id] = Token(bytes=self._bytes(token_id).hex(), special=special)
        return self._tokens[token_id]

    def spelling(self, token_id: int) -> bytes:
        """What it adds to an answer's text. As in vLLM, a control token adds nothing."""
        token = self.token(token_id)
        return b"" if token.special else bytes.fromhex(token.bytes)

    def _bytes(self, token_id: int) -> bytes:
        if token_id in self._added:
            return str(self._added[token_id].content).encode()
        # A model's vocabulary is often padded past its tokenizer's.
        piece = self.tokenizer.convert_ids_to_tokens(token_id) if token_id < self._size else None
        if piece is None:
            return b""
        if self._byte_level and all(character in _BYTE_OF for character in piece):
            return bytes(_BYTE_OF[character] for character in piece)
        if fallback := re.fullmatch(r"<0x([0-9A-Fa-f]{2})>", piece):
            return bytes.fromhex(fallback[1])
        return str(piece).replace("▁", " ").encode()

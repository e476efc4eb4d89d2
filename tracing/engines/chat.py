"""The tokenizer's part: rendering a conversation, and finding each token's bytes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from transformers.convert_slow_tokenizer import bytes_to_unicode

from dflash2.errors import UserError, first_line
from tracing.format.trace import Message, Prompt, Token

_EFFORT_VARIABLES = ("reasoning_effort", "reasoning_strength")
_BYTE_OF = {character: byte for byte, character in bytes_to_unicode().items()}


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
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
    ) -> Prompt:
        text = next((m.content for m in reversed(messages) if m.role == "user"), "")
        if not text.strip():
            raise UserError("The prompt is empty. Give the model some text to answer.")
        if re.search("[\ud800-\udfff]", (system or "") + "".join(m.content for m in messages)):
            raise UserError("The prompt is not valid Unicode. Check its encoding.")
        if raw:
            if system or reasoning or len(messages) > 1:
                raise UserError(
                    "A raw prompt skips the chat template, so it takes no system prompt, "
                    "turns or reasoning setting. Drop those, or drop raw."
                )
            return Prompt(text=text, rendered=text, token_ids=self.tokenizer.encode(text))
        if not self.tokenizer.chat_template:
            raise UserError("The target has no chat template. Use --raw for a plain completion.")
        if messages[-1].role == "assistant":
            raise UserError("The conversation ends with the assistant. End it with a user message.")
        if system:
            rest = [m for m in messages if m.role != "system"]
            messages = [Message(role="system", content=system), *rest]
        arguments = self._reasoning_arguments(reasoning)
        try:
            rendered = self.tokenizer.apply_chat_template(
                [message.model_dump() for message in messages],
                tokenize=False,
                add_generation_prompt=True,
                **arguments,
            )
        except Exception as error:  # a template may raise anything
            raise UserError(f"The chat template refused the prompt: {first_line(error)}.") from None
        return Prompt(
            text=text,
            messages=list(messages),
            template_args=arguments,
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

    def _reasoning_arguments(self, reasoning: str | None) -> dict[str, Any]:
        """`on` and `off` switch thinking; any other word is an effort."""
        if not reasoning:
            return {}
        template, word = str(self.tokenizer.chat_template), reasoning.lower()
        switch = {"enable_thinking": word != "off"} if "enable_thinking" in template else {}
        effort = next((name for name in _EFFORT_VARIABLES if name in template), None)
        if word not in ("on", "off") and effort:
            return switch | {effort: word}
        if word in ("on", "off") and switch:
            return switch
        if (word == "on" and effort) or (word == "off" and not effort):
            return {}  # the template already does as asked
        offered = "on or off" if switch else "an effort, such as low" if effort else "no setting"
        raise UserError(
            f"The target's chat template cannot set reasoning to {reasoning!r}; "
            f"it takes {offered}. Change the reasoning setting, or leave it out."
        )

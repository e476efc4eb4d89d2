"""Giving a conversation to a chat template as a server does, and saying what it leaves out."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from dflash2.errors import UserError, first_line
from tracing.format.trace import Message

_EFFORT_VARIABLES = ("reasoning_effort", "reasoning_strength")
_PASSED_ON = ("documents", "add_generation_prompt", "continue_final_message", "tools")
_PROBE = "dflash2probe"
_OPTIONAL = {"tool_calls": "tool calls", "reasoning_content": "earlier reasoning"}
Tools = Sequence[dict[str, Any]]


class ChatTemplate:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    @property
    def source(self) -> str:
        return str(self._tokenizer.chat_template)

    def apply(self, messages: Sequence[Message], tools: Tools, arguments: dict[str, Any]) -> str:
        own = inspect.signature(self._tokenizer.apply_chat_template).parameters
        if taken := sorted(arguments.keys() & own.keys() - {*_PASSED_ON, "kwargs"}):
            raise UserError(f"{taken[0]} is not a chat template's variable. Leave it out.")
        opening = not arguments.get("continue_final_message")
        given = {"add_generation_prompt": opening, "tools": list(tools) or None} | arguments
        conversation = list(map(self._as_served, self._without_developers(messages)))
        try:
            return str(self._tokenizer.apply_chat_template(conversation, tokenize=False, **given))
        except Exception as error:  # a template may raise anything
            raise UserError(f"The chat template refused the prompt: {first_line(error)}.") from None

    def left_out(
        self, rendered: str, messages: Sequence[Message], tools: Tools, arguments: dict[str, Any]
    ) -> list[str]:
        """What makes no difference to the text, here or in a server with this template."""

        def same(messages: Sequence[Message], tools: Tools) -> bool:
            try:
                return self.apply(messages, tools, arguments) == rendered
            except UserError:
                return False

        names = ["tools"] if tools and same(messages, ()) else []
        for key, name in _OPTIONAL.items():
            if any(getattr(message, key) for message in messages):
                without = [message.model_copy(update={key: None}) for message in messages]
                names += [name] * same(without, tools)
        if any(message.role == "tool" for message in messages):
            names += ["tool results"] * same([m for m in messages if m.role != "tool"], tools)
        unread = (key for key in arguments if key not in self.source)
        names += [f"argument {key}" for key in unread if key != "continue_final_message"]
        return [f"The target's chat template does not use the {name}." for name in names]

    def reasoning_arguments(self, reasoning: str | None) -> dict[str, Any]:
        """`on` and `off` switch thinking; any other word is an effort."""
        if not reasoning:
            return {}
        template, word = self.source, reasoning.lower()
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

    def _as_served(self, message: Message) -> dict[str, Any]:
        fields = message.model_dump(exclude={"parts"})
        if message.reasoning_content is not None:  # templates read it under either name
            fields["reasoning"] = message.reasoning_content
        takes_text, takes_parts = self._content_forms
        if takes_parts and message.role != "tool" and (message.parts or not takes_text):
            texts = message.parts or [message.content]
            fields["content"] = [{"type": "text", "text": text} for text in texts]
        return fields

    @cached_property
    def _content_forms(self) -> tuple[bool, bool]:
        """Whether it reads a message's content as a text, and as a list of parts."""
        parts = [{"type": "text", "text": _PROBE}]
        from_parts = self._probed(parts)
        printed = f"'{_PROBE}'" in from_parts or f'"{_PROBE}"' in from_parts
        return _PROBE in self._probed(_PROBE), _PROBE in from_parts and not printed

    def _probed(self, content: Any) -> str:
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    [{"role": "user", "content": content}],
                    tokenize=False,
                    add_generation_prompt=True,
                )
            )
        except Exception:  # it does not take that form
            return ""

    def _without_developers(self, messages: Sequence[Message]) -> Sequence[Message]:
        """A template that lacks the role gets one system message in their place, as in vLLM."""
        known = "'developer'" in self.source or '"developer"' in self.source
        if known or all(message.role != "developer" for message in messages):
            return messages
        roles = ("system", "developer")
        text = "\n\n".join(m.content for m in messages if m.role in roles and m.content)
        return [Message(role="system", content=text), *(m for m in messages if m.role not in roles)]

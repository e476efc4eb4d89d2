"""Giving a conversation to a chat template as a server does, and saying what it leaves out."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from dflash2.advice import Advice, Drop
from dflash2.english import quoted
from dflash2.errors import BadOption, UserError, first_line
from tracing.format.trace import Message

_EFFORT_VARIABLES = ("reasoning_effort", "reasoning_strength")
# The only parameters of `apply_chat_template` itself that a request may set.
_PASSED_ON = ("documents", "add_generation_prompt", "continue_final_message", "tools")
_PROBE = "dflash2probe"  # a word that no template has, to look for in what it renders
_OPTIONAL_FIELDS = {"tool_calls": "tool calls", "reasoning_content": "earlier reasoning"}
_SYSTEM_ROLES = ("system", "developer")
Tools = Sequence[dict[str, Any]]


def with_system_prompt(messages: Sequence[Message], text: str) -> list[Message]:
    """The conversation with one system message in place of its system and developer messages."""
    turns = [message for message in messages if message.role not in _SYSTEM_ROLES]
    return [Message(role="system", content=text), *turns]


def refuse_template_options(
    prompt_kind: str, system: str | None, reasoning: str | None, template_args: object
) -> None:
    """Refuse the options that only a chat template reads, for a kind of prompt that skips it."""
    given = {"system": system, "reasoning": reasoning, "template_args": template_args}
    if names := [name for name, value in given.items() if value]:
        raise UserError(
            Advice(
                prompt_kind,
                " skips the chat template, so it takes no system prompt, reasoning "
                "setting or template arguments. ",
                Drop(*names),
                ".",
            )
        )


class ChatTemplate:
    """A tokenizer's chat template."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    @property
    def source(self) -> str:
        return str(self._tokenizer.chat_template)

    def apply(self, messages: Sequence[Message], tools: Tools, arguments: dict[str, Any]) -> str:
        """The conversation as text. `arguments` are the template's variables."""
        parameters = inspect.signature(self._tokenizer.apply_chat_template).parameters
        reserved = parameters.keys() - {*_PASSED_ON, "kwargs"}
        if refused := sorted(arguments.keys() & reserved):
            raise BadOption(
                "template_args", f"{refused[0]} is not a chat template's variable. Leave it out."
            )
        defaults = {
            "add_generation_prompt": not arguments.get("continue_final_message"),
            "tools": list(tools) or None,
        }
        keywords = defaults | arguments
        conversation = [self._as_served(message) for message in self._without_developers(messages)]
        try:
            text = self._tokenizer.apply_chat_template(conversation, tokenize=False, **keywords)
            return str(text)
        except Exception as error:  # a template may raise anything
            raise UserError(f"The chat template refused the prompt: {first_line(error)}.") from None

    def left_out(
        self, rendered: str, messages: Sequence[Message], tools: Tools, arguments: dict[str, Any]
    ) -> list[str]:
        """A notice for each part of a request that makes no difference to the `rendered` text.

        It would make none in a server with this template either.
        """

        def renders_the_same(messages: Sequence[Message], tools: Tools) -> bool:
            try:
                return self.apply(messages, tools, arguments) == rendered
            except UserError:
                return False

        unused = []
        if tools and renders_the_same(messages, ()):
            unused.append("tools")
        for field, name in _OPTIONAL_FIELDS.items():
            if any(getattr(message, field) for message in messages):
                without_field = [message.model_copy(update={field: None}) for message in messages]
                if renders_the_same(without_field, tools):
                    unused.append(name)
        if any(message.role == "tool" for message in messages):
            without_results = [message for message in messages if message.role != "tool"]
            if renders_the_same(without_results, tools):
                unused.append("tool results")
        for key in arguments:
            if key not in self.source and key != "continue_final_message":
                unused.append(f"argument {key}")
        return [f"The target's chat template does not use the {name}." for name in unused]

    def reasoning_arguments(self, reasoning: str | None) -> dict[str, Any]:
        """The template's variables for a reasoning setting.

        `on` and `off` switch thinking; any other word is an effort.
        """
        if not reasoning:
            return {}
        word = reasoning.lower()
        switch = {"enable_thinking": word != "off"} if "enable_thinking" in self.source else {}
        effort_variable = next((name for name in _EFFORT_VARIABLES if name in self.source), None)
        if word not in ("on", "off") and effort_variable:
            return switch | {effort_variable: word}
        if word in ("on", "off") and switch:
            return switch
        if (word == "on" and effort_variable) or (word == "off" and not effort_variable):
            return {}  # the template already does as asked
        if switch:
            remedy = "Use on or off."
        elif effort_variable:
            remedy = "Use an effort, such as low."
        else:
            remedy = "It has no such setting, so leave it out."
        raise BadOption(
            "reasoning",
            f"The target's chat template cannot set reasoning to {quoted(reasoning)}. {remedy}",
        )

    def _as_served(self, message: Message) -> dict[str, Any]:
        """A message in the form in which a server hands it to this template."""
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
        """Whether the template reads a message's content as a text, and as a list of parts."""
        from_parts = self._rendered_alone([{"type": "text", "text": _PROBE}])
        from_text = self._rendered_alone(_PROBE)
        # A template that expects a text prints the list itself, with the word in quotes.
        prints_the_list = f"'{_PROBE}'" in from_parts or f'"{_PROBE}"' in from_parts
        return _PROBE in from_text, _PROBE in from_parts and not prints_the_list

    def _rendered_alone(self, content: Any) -> str:
        """The text of one user message with this content; empty if the template refuses it."""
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
        """The messages, in roles that the template knows.

        If it lacks the developer role, those messages join the system message, as in vLLM.
        """
        knows_the_role = "'developer'" in self.source or '"developer"' in self.source
        if knows_the_role or all(message.role != "developer" for message in messages):
            return messages
        instructions = [
            message.content
            for message in messages
            if message.role in _SYSTEM_ROLES and message.content
        ]
        return with_system_prompt(messages, "\n\n".join(instructions))

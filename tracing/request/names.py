"""The names under which files keep a prompt, a request and an answer."""

from tracing.request.values import Fields

CONVERSATION_KEYS = ("messages", "conversations", "conversation", "turns")
# The first of these that an entry has holds its prompt.
PROMPT_KEYS = (
    *CONVERSATION_KEYS,
    *("prompt", "prompts", "question", "questions", "problem", "instruction", "text", "input"),
    *("user_prompt", "user prompt", "user_message", "user message"),
)
BODY_KEYS = ("request", "body", "request_body")
RESPONSE_KEYS = ("response", "response_body", "completion", "output")


def prompt_key_of(fields: Fields) -> str:
    """The key of the field that holds an entry's prompt; empty if it has none."""
    return next((key for key in PROMPT_KEYS if key in fields), "")

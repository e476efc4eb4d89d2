"""The limits on a prompt file, which count what it becomes and not only its size on disk."""

import re
from collections import Counter

from dflash2.errors import UserError

MAX_BYTES = 128 << 20  # of the file, unzipped
MAX_PROMPTS = 200_000
MAX_READ_BYTES = 1 << 30  # of all that reading it makes

# About what Python takes for each, beside its characters.
VALUE_BYTES = 24  # a number, or any value's place in a list
TEXT_BYTES = 16  # more for a text or a field's name, most of which are short and shared
CONTAINER_BYTES = 64  # more for a list, an object or an element of XML
MESSAGE_BYTES = 128  # a message, or a part, a turn or a tool that is made of a value
_COPIED_FIELD_BYTES = 512  # a field in all the copies that are made while its row is read

_NOT_JSON_MARKS = bytes(set(range(256)) - set(b'"{[,'))


class TooLarge(UserError):
    """A file is over one of the limits."""


class Budget:
    """What is left of `MAX_READ_BYTES` for one file. A reader spends from it before it builds.

    A value that many rows share is paid for by each, since each prompt is checked and run whole.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._left = MAX_READ_BYTES
        self._spent_on: Counter[str] = Counter()

    @property
    def spent(self) -> int:
        return self._spent_on.total()

    def spend(self, size: int, cause: str) -> None:
        """Take `size` bytes, or refuse the file. `cause` is worded to follow "because of"."""
        self._left -= size
        self._spent_on[cause] += size
        if self._left < 0:
            ((greatest_cause, _),) = self._spent_on.most_common(1)
            raise TooLarge(
                f"{self.name} grows past the limit of {MAX_READ_BYTES >> 20:,} MiB as it is read, "
                f"because of {greatest_cause}. Split it, or leave out what is not needed."
            )

    def spend_on_parts(self, count: int) -> None:
        """Pay for so many messages, or parts of messages."""
        self.spend(count * MESSAGE_BYTES, "the number of its messages and their parts")

    def spend_on_json(self, data: bytes, cause: str, copies: int = 1) -> None:
        """Pay for the values in a JSON text, without parsing it."""
        unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = unescaped.translate(None, _NOT_JSON_MARKS)
        texts = marks.count(b'"') // 2
        self.spend(copies * texts * TEXT_BYTES, cause)
        # Most texts hold no mark, and `replace` removes those much faster than a pattern does.
        outside_texts = re.sub(rb'"[^"]*"', b"", marks.replace(b'""', b""))
        values = outside_texts.count(b",")
        containers = len(outside_texts) - values
        self.spend(copies * (values * VALUE_BYTES + containers * CONTAINER_BYTES), cause)

    def check_width(self, fields: int) -> None:
        """Refuse the file if what is left is too little to work on a row of this many fields."""
        size = fields * _COPIED_FIELD_BYTES
        if size > self._left:
            self.spend(size, f"a row or an object with {fields:,} fields")

    def check_prompts(self, count: int) -> None:
        """Refuse the file if `count` is more prompts than it may have."""
        if count > MAX_PROMPTS:
            raise TooLarge(f"{self.name} has more than {MAX_PROMPTS:,} prompts. Split it.")

    def check_unzipped(self, size: int) -> None:
        """Refuse the file if `size` is more bytes than it may have, unzipped."""
        if size > MAX_BYTES:
            raise TooLarge(
                f"{self.name} is over the limit of {MAX_BYTES >> 20} MiB, unzipped. Split it."
            )

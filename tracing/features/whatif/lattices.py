"""An answer's lattices at every position, and keeping them so that a policy needs no model."""

import io
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import TypeAdapter

from tracing.bundled import workload
from tracing.bundled.assets import asset
from tracing.format.trace import MAX_SLOTS, Run, Token, content_hash
from tracing.runs.sameness import what_decides_lattices
from tracing.runs.tables import cache
from tracing.runs.tables.header import Header

NO_CANDIDATE = -1
_VERSION = 1  # of what is kept, and of how it is drafted
_TOKENS = TypeAdapter(dict[int, Token])


class DraftedRow(NamedTuple):
    """One row of `AnswerLattices`, with as many slots and candidates as were drafted there."""

    path: NDArray[np.int32]  # [S]
    candidates: NDArray[np.int32]  # [S, K]
    unary: NDArray[np.float32] | None  # [S, K]
    transitions: NDArray[np.float16] | None  # [S, K, K]
    confidence: NDArray[np.float32] | None  # [S]


@dataclass(frozen=True)
class AnswerLattices:
    """The lattices that a drafter gives at every position of one answer.

    Row i has the answer's token i as its anchor. The last token anchors nothing. The shapes have
    T rows, S slots and K candidates.

    The rows of a user's own method may differ in shape. One with fewer candidates is filled up
    with `NO_CANDIDATE`, and numbers that it lacks are NaN. `in_row` gives a row as it was drafted.
    """

    text: NDArray[np.int32]  # prompt + answer
    start: int  # the answer's first position
    limit: int  # a block is shortened so as not to reach this position
    spellings: NDArray[np.uint8]  # JSON, for `tokens`
    widths: NDArray[np.int16]  # [T] the slots that were drafted
    path: NDArray[np.int32]  # [T, S] with greedy drafts
    candidates: NDArray[np.int32]  # [T, S, K]
    unary: NDArray[np.float32] | None = None  # [T, S, K]
    transitions: NDArray[np.float16] | None = None  # [T, S, K, K], to be added to the unary
    confidence: NDArray[np.float32] | None = None  # [T, S]
    # With sampled drafts, the chance [T, S] that a slot is accepted if it is reached.
    chance: NDArray[np.float32] | None = None
    unary_chance: NDArray[np.float32] | None = None  # with the selector off

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def slots(self) -> int:
        return int(self.path.shape[1])

    def scores(self, row: int) -> NDArray[np.float32]:
        """One row's scores [slots, K, K], by predecessor and candidate.

        Slot 0 has only the anchor before it, so its K rows are all alike.
        """
        drafted = self.in_row(row)
        width, k = drafted.candidates.shape
        scores = np.zeros((width, k, k), np.float32)
        if drafted.unary is not None:
            scores += drafted.unary[:, None]
        if drafted.transitions is not None:
            scores += drafted.transitions
        return scores

    def in_row(self, row: int) -> DraftedRow:
        """What the drafter gave at one anchor, without the padding."""
        slots = slice(self.widths[row])
        columns = slice(np.count_nonzero(self.candidates[row, 0] != NO_CANDIDATE))

        def given(values: Any, *axes: slice) -> Any:
            if values is None:
                return None
            part = values[row][axes]
            return None if part.size and np.isnan(part.flat[0]) else part

        return DraftedRow(
            path=self.path[row, slots],
            candidates=self.candidates[row, slots, columns],
            unary=given(self.unary, slots, columns),
            transitions=given(self.transitions, slots, columns, columns),
            confidence=given(self.confidence, slots),
        )

    def tokens(self) -> dict[int, Token]:
        """The spelling of every token in the text and the lattices, by id."""
        return _TOKENS.validate_json(self.spellings.tobytes())

    def dumps(self) -> bytes:
        """The bytes of an .npz file with the fields that are set."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        present = {name: value for name, value in values.items() if value is not None}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **present)
        return buffer.getvalue()

    @classmethod
    def loads(cls, data: bytes) -> "AnswerLattices":
        """The lattices in the bytes that `dumps` gave."""
        with np.load(io.BytesIO(data)) as arrays:
            values = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        return cls(**values)


def spellings_of(tokens: dict[int, Token]) -> NDArray[np.uint8]:
    """Encode tokens for `AnswerLattices.spellings`."""
    return np.frombuffer(_TOKENS.dump_json(tokens), np.uint8)


def limit_of(header: Header) -> int:
    """The position that no block of this trace may reach.

    vLLM keeps whole blocks near the length limit, and the transformers engine does not.
    """
    length = header.prompt_tokens + header.tokens
    if header.run.engine == "vllm":
        return length + MAX_SLOTS
    wanted = header.prompt_tokens + header.run.sampling.max_new_tokens
    return length if header.finish_reason == "length" else max(length, wanted)


def key_of(header: Header, run: Run, slots: int) -> str:
    """The key of the lattices for `header`'s text, drafted as `run` says with so many slots."""
    drafting = what_decides_lattices(run)
    sampling = run.sampling.model_dump(exclude_defaults=True) if run.samples_drafts else None
    text = (header.text, header.prompt_tokens, limit_of(header))
    if run.is_own_method:
        # Its hash leaves out the data that it loads. Other data shows in the trace's own drafts.
        drafting["recorded"] = header.fingerprint
    return content_hash(_VERSION, text, drafting, sampling, slots)[:32]


def keep(key: str, trace_file: Path | None, lattices: AnswerLattices) -> None:
    """Store lattices in the cache of tables, whose size limit they share.

    They go when the app deletes the trace's run.
    """
    table = pa.table({"npz": pa.array([lattices.dumps()], pa.large_binary())})
    cache.write(_name_in_cache(key, trace_file), {"lattices": table})


def find(key: str, trace_file: Path | None) -> AnswerLattices | None:
    """The lattices with this key, from the bundled examples or the cache, or else None."""
    if shipped := find_shipped(key):
        return shipped
    table = cache.read(_name_in_cache(key, trace_file), "lattices", None)
    return None if table is None else AnswerLattices.loads(table["npz"][0].as_py())


def find_shipped(key: str) -> AnswerLattices | None:
    """The lattices with this key among the bundled examples and workload, or else None."""
    for folder in (asset("examples"), asset("examples", workload.FOLDER)):
        if (file := folder / shipped_name(key)).exists():
            return AnswerLattices.loads(file.read_bytes())
    return None


def visited_key(key: str) -> str:
    """The key of a copy of these lattices that has only the rows which `block:N` visits."""
    return f"{key}-visited"


def shipped_name(key: str) -> str:
    """Where lattices with this key lie among the bundled examples."""
    return f"lattices/{key}.npz"


def _name_in_cache(key: str, trace_file: Path | None) -> str:
    prefix = cache.prefix_of(trace_file.parent) if trace_file else "unsaved"
    return f"{prefix}-{key}"

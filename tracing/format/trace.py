"""The trace: one assistant turn, with all that is needed to view it without a model.

Version 1 is a lasting promise. Add only optional fields; anything else needs a new version and a
migration in `files.py`.
"""

import gzip
import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    WithJsonSchema,
    create_model,
    model_serializer,
    model_validator,
)
from pydantic_core import to_json

from dflash2 import atomic
from dflash2.english import counted
from dflash2.loading import bitsandbytes_settings
from dflash2.loading.bitsandbytes_settings import QUANTIZE_OF_FORMAT
from dflash2.options import Option
from dflash2.settings import SAMPLING
from tracing.format.first_fault import stop_at_first_fault

FORMAT = "dflash2-trace"
VERSION = 1
OWN_METHOD = "own"  # the `method` of a run that a user's own code drafted
MAX_TOKENS = 2_000_000
MAX_SLOTS = 256
MAX_CANDIDATES = 1024
_GZIP_LEVEL = 4  # a third of the time of the usual 6, for a tenth more bytes

Status = Literal["complete", "cancelled", "failed"]
TokenType = Literal["word", "number", "punctuation", "space", "other script", "special"]
Count = Annotated[int, Field(strict=True, ge=0, lt=2**31)]
Number = Annotated[
    float,
    WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]}),
]
Amount = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Grid = list[list[Number]]


# The base of every stored model. Their docstrings are the descriptions in docs/trace.schema.json.
class Part(BaseModel):
    model_config = ConfigDict(
        extra="ignore", ser_json_inf_nan="strings", use_attribute_docstrings=True
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any, /) -> Any:
        return stop_at_first_fault(handler(source))


class Model(Part):
    """Which target or drafter ran."""

    name: str
    """A hub id, a folder, or the name of a bundled drafter. A user's own method is `FILE.py:NAME`
    with no folder, or `NAME()` if it was a Python object."""
    revision: str | None = None
    """The hub commit."""
    hash: str | None = None
    """SHA-256 of the weight files; recorded for drafters, and for a target in a local folder.
    For a user's own method it is of the source, and null if that could not be had."""
    dtype: str | None = None
    """The precision it ran in."""
    quantization: str | None = None
    """The quantisation method, if any, whether the checkpoint had it or it was asked for."""
    quantization_format: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """With bitsandbytes, the weights' number format: `nf4`, `fp4` or `int8`. Absent if unknown."""

    @property
    def quantize(self) -> str:
        """The value of the option `quantize` that gives weights of as many bits."""
        return QUANTIZE_OF_FORMAT.get(self.quantization_format or "", "none")

    @property
    def quantization_name(self) -> str | None:
        """The quantisation in a message, such as "bitsandbytes nf4". None if there is none."""
        if self.quantization and self.quantization_format:
            return f"{self.quantization} {self.quantization_format}"
        return self.quantization


def _sampling_field(option: Option) -> tuple[Any, Any]:
    """The type and the field in which a trace stores a sampling option.

    A trace from before an option existed ran with its default. Only the length limit is required,
    since every trace has one.
    """
    kind: Any
    if option.least is not None and option.least < 0:
        kind = FiniteFloat
    else:
        kind = {int: Count, float: Amount, tuple: tuple[str, ...]}.get(option.kind, option.kind)
    default = ... if option.name == "max_new_tokens" else option.default
    return kind, Field(default, description=option.help)


if TYPE_CHECKING:

    class Sampling(Part):
        """The target's sampling options, by their names."""

        def __getattr__(self, name: str) -> Any: ...

else:
    _FIELDS = {name: _sampling_field(option) for name, option in SAMPLING.items() if name != "seed"}
    _DOC = "The target's sampling options, by their names."
    Sampling = create_model("Sampling", __base__=Part, __module__=__name__, __doc__=_DOC, **_FIELDS)


class Run(Part):
    """How the trace was made."""

    engine: str
    """`transformers` or `vllm`."""
    method: str = Field(min_length=1, max_length=64)
    """An open set: `dflash2`, `dflash`, `dspark`, `plain` with no drafter, `own` for a user's own
    code, or any other name."""
    selector: bool
    """Whether transition scores (DFlash2's selector, DSpark's Markov head) were in use. For a
    user's own method, whether they were allowed; each step's `scores` says if it had them."""
    candidate_walk: bool = False
    """Whether the method drafts by a walk over its K candidates, as DFlash2 does, and not from the
    whole vocabulary. If absent, it is true for `dflash2` alone."""
    draft_sampling: Literal["probabilistic", "greedy"]
    """Whether drafts are drawn from q when the temperature is above 0."""
    missing: list[str] = []
    """The step fields that this engine could not record."""
    decode_seconds: Amount | None = None
    """Wall time after the prefill, recording included."""
    prefill_seconds: Amount | None = None
    """Wall time to the first token."""
    target: Model
    """The model whose output this is."""
    drafter: Model | None = None
    """Null in plain decoding."""
    slots: Annotated[Count, Field(le=MAX_SLOTS)] = 0
    """Drafts in a full step."""
    verify: Annotated[Count, Field(ge=1, le=MAX_SLOTS)] | None = None
    """The most drafts that a step verifies, if that was set."""
    drafter_settings: dict[str, Any] = {}
    """The resolved drafter settings in force."""
    checkpoint_settings: dict[str, Any] = {}
    """The checkpoint's own value of each setting that differs from the one in force."""
    assumed_settings: dict[str, str] | None = None
    """Settings that the drafter's config leaves open, each with how it was settled. Null where
    that was not looked into."""
    ablation: str | None = Field(None, max_length=64)
    """The part of the drafter that was switched off: `convolution`, or `layer:N`."""
    dtype: str
    """The target's precision."""
    device: str
    """Where it ran."""
    sampling: Sampling
    """The target's sampling settings."""
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)]
    """The random seed."""
    versions: dict[str, str] = {}
    """Package versions."""
    hub_kernels: list[str] | None = None
    """Kernels loaded from the hub, as repository@commit. Null unless they were asked for."""
    engine_args: dict[str, Any] = {}
    """Arguments passed through to the engine, secrets left out."""
    cached_tokens: Count | None = None
    """Prompt tokens that the engine took from its prefix cache."""
    dropped: Count | None = None
    """Steps whose records the engine dropped, or whose lattice did not pair with its verify."""
    verify_seconds: list[Amount] | None = None
    """A calibration: the time of a step with no drafting, at verify widths 1, 2 and so on."""
    error: str | None = None
    """Why a failed run ended."""

    @model_validator(mode="before")
    @classmethod
    def _fill_candidate_walk(cls, values: Any) -> Any:
        if isinstance(values, dict) and "candidate_walk" not in values:
            return values | {"candidate_walk": values.get("method") == "dflash2"}
        return values

    @model_validator(mode="after")
    def _fill_quantization(self) -> "Run":
        """Name a quantisation that earlier releases left among the engine's arguments."""
        settings = self.engine_args.get("quantization_config")
        if self.target.quantization or self.engine != "transformers":
            return self
        if isinstance(settings, dict):
            self.target.quantization = bitsandbytes_settings.method_of(settings)
            self.target.quantization_format = bitsandbytes_settings.format_of(settings)
        return self

    @property
    def is_own_method(self) -> bool:
        """Whether a user's own code made the drafts. Its steps may differ in shape."""
        return self.method == OWN_METHOD

    @property
    def has_weights(self) -> bool:
        """Whether a trained model is known to have made the drafts."""
        if self.drafter is None or self.is_own_method:
            return False
        return bool(self.drafter.dtype or self.drafter.hash)

    @property
    def drafts_blocks(self) -> bool:
        """Whether its drafter is one that reads the target's layers."""
        return self.has_weights and self.method not in ("draft_model", "mtp")

    @property
    def samples_drafts(self) -> bool:
        """Whether its drafts are drawn from q, and not picked greedily."""
        return bool(self.sampling.temperature > 0 and self.draft_sampling == "probabilistic")

    @property
    def verified(self) -> int:
        """Drafts that a full step verifies."""
        return min(self.slots, self.verify or self.slots)

    @property
    def block_size(self) -> int:
        """The block size that gives `slots`: it counts the anchor, unless that row drafts too."""
        if self.drafter_settings.get("sample_from_anchor"):
            return self.slots
        return self.slots + 1


class Message(Part):
    """One turn of a conversation."""

    role: str
    """`system`, `developer`, `user`, `assistant` or `tool`."""
    content: str
    """Its text."""
    parts: list[str] | None = None
    """Its text parts, if it had several. `content` has them on lines of their own."""
    name: str | None = None
    """Its speaker's or its tool's name."""
    reasoning_content: str | None = None
    """The assistant's thinking before this answer."""
    tool_calls: list[dict[str, Any]] | None = None
    """In OpenAI's form, with each function's arguments as an object."""
    tool_call_id: str | None = None
    """The call that a tool's result answers."""

    @model_serializer(mode="wrap")
    def _without_absent(self, serialize: Any) -> dict[str, Any]:
        """Leave out the fields that are None.

        A chat template asks whether a key is there, and a prompt set's hash depends on it.
        """
        return {key: value for key, value in serialize(self).items() if value is not None}


class Prompt(Part):
    """What was asked, and how the target read it."""

    text: str
    """The last user message."""
    messages: list[Message] = []
    """The conversation; empty for a raw completion."""
    template_args: dict[str, Any] = {}
    """Variables given to the chat template."""
    tools: list[dict[str, Any]] = []
    """The tools given to the chat template, in OpenAI's form."""
    tags: dict[str, str] = {}
    """The other short fields of its entry in a prompt file, such as `category`."""
    not_honoured: list[str] = []
    """What the request asked for and did not get, such as an image or a JSON grammar."""
    notices: list[str] = []
    """What was assumed about the request, and what of it the chat template leaves out."""
    rendered: str
    """The text that the target read."""
    token_ids: list[Count] = Field(min_length=1, max_length=MAX_TOKENS)
    """Its ids."""


class Output(Part):
    """What was answered."""

    text: str
    """The answer, without its end token or stop string."""
    token_ids: list[Count] = Field(max_length=MAX_TOKENS)
    """The prefill's token, then every step's `emitted`."""
    finish_reason: str | None = None
    """`stop` or `length`; null if the run was cut short."""
    stop_string: str | None = None
    """The stop string that ended it, if one did."""
    untraced: str | None = None
    """The rest of the answer, if recording failed and the engine went on."""


class Counters(Part):
    """What a server counted for one request."""

    engine: str
    """`vLLM`, `SGLang` or `llama.cpp`."""
    steps: Count
    """Passes of the target after the prefill."""
    drafted: Count
    """Drafted tokens."""
    accepted: Count
    """Accepted drafts, without corrections and bonuses."""
    histogram: list[Count] | None = Field(None, max_length=MAX_SLOTS + 1)
    """Steps by their accepted drafts, from 0."""
    slots: Count | None = None
    """Drafts in a full step, if the server says."""


class Logged(Part):
    """What a server's log says of an answer."""

    prompt_tokens: Count | None = None
    """The server's count."""
    output_tokens: Count | None = None
    """The server's count."""
    counters: Counters | None = None
    """Null if the log has none."""


class Token(Part):
    """How one token is spelt."""

    bytes: str = Field(pattern=r"^([0-9a-fA-F]{2})*$", max_length=8192)
    """In hex: a token may hold part of a character."""
    special: bool = False
    """Whether it is a control token."""


class Values(Part):
    """One token's figures in one slot, whether or not it is a candidate."""

    unary: Number | None = None
    """The drafter's logit."""
    score: Number | None = None
    """Its score after the previous pick."""
    q: Number | None = None
    """The chance that it was drafted."""
    p: Number | None = None
    """The target's probability."""
    logprob: Number | None = None
    """The target's raw log-probability."""


class TopTokens(Part):
    """The target's favourites at one position, best first."""

    ids: list[Count] = Field(max_length=MAX_CANDIDATES)
    """Token ids."""
    p: list[Number]
    """Probabilities after penalties and sampling settings."""
    logprobs: list[Number]
    """Raw log-probabilities."""


class Prediction(Part):
    """What a slot would predict if the drafter ended after one of its layers."""

    ids: list[Count] = Field(min_length=1, max_length=16)
    """The best tokens, best first."""
    p: list[Number]
    """Their probabilities."""


class Inside(Part):
    """The drafter's own workings in one step, by its L layers."""

    predictions: list[list[Prediction]] = Field(min_length=1, max_length=256)
    """L x S."""
    attention: list[Grid]
    """L x S x 3, the mean of the heads: the shares on the earlier context, on its last 8 tokens,
    and on the block."""
    neighbour: list[Grid] | None = None
    """L x S x channel groups: the share of the convolution's output that came from the rows
    before, as the mean of a layer's four convolutions."""
    logit_gap: Number | None = None
    """The most that a candidate's logit differed from the recorded one when the step was drafted
    again to look inside. Null if none was recorded."""


class Step(Part):
    """One draft and its verify. S is the number of slots and K of candidates."""

    position: Count
    """The anchor's index in prompt + output."""
    anchor: Count
    """The anchor's id."""
    path: list[Count] = Field(max_length=MAX_SLOTS)
    """The S drafted ids."""
    verified: Count
    """How many drafts the target judged."""
    accepted: Count
    """The accept point, before any cut at a stop. In a replay, the prefix that fits the text."""
    emitted: list[Count] = Field(min_length=1, max_length=MAX_SLOTS + 1)
    """The ids committed, cut at a stop. In a replay, the source's."""
    candidates: list[list[Count]] | None = None
    """S x K ids, best first."""
    unary: Grid | None = None
    """S x K logits."""
    scores: list[Grid] | None = None
    """By slot, predecessor and candidate, unary included: 1 x K in slot 0, then K x K."""
    walk_scores: Grid | None = None
    """S x K: the score row that the walk used."""
    q: Grid | None = None
    """S x K: the chance of drafting each candidate; one-hot for a greedy draft."""
    p: Grid | None = None
    """Verified x K: the target's probability after penalties and sampling settings."""
    logprobs: Grid | None = None
    """Verified x K: the target's raw log-probability."""
    picks: list[Values] | None = None
    """S: the figures of the path's own tokens, which may lie outside the candidates."""
    target_top: list[TopTokens] | None = None
    """Verified + 1: the target's own top tokens; the last row is for the bonus."""
    final: Values | None = None
    """The target's figures for the correction or bonus; null if a stop cut it off."""
    unpenalized: list[Number] | None = None
    """Verified: the p that the path's tokens would have with no penalty. Null if none is set."""
    confidence: list[Number] | None = None
    """S: DSpark's estimate that each slot is accepted if it is reached."""
    timings: dict[str, Amount] | None = None
    """Seconds by phase: `backbone`, `head`, `select`, `verify`, `accept`, `commit`."""
    inside: Inside | None = None
    """Null unless it was asked for."""

    def token_ids(self) -> set[int]:
        """Return every id that occurs anywhere in the step."""
        rows = list(self.candidates or ())
        if self.target_top:
            rows += [top.ids for top in self.target_top]
        if self.inside:
            for layer in self.inside.predictions:
                rows += [prediction.ids for prediction in layer]
        return {self.anchor}.union(self.path, self.emitted, *rows)


class Tally(Part):
    """What an acceptance length is counted from."""

    tokens: Count
    """The tokens that the steps gave."""
    steps: Count
    """The steps."""
    estimate: bool = False
    """Whether they are a replay's steps at its source's anchors, and not a real run's."""

    @property
    def length(self) -> float | None:
        """The acceptance length; None with no steps."""
        return self.tokens / self.steps if self.steps else None


class WholeTrace(Part):
    """What an excerpt keeps of the trace that it was cut from."""

    tally: Tally
    """What its acceptance length is counted from."""
    verdict: str = Field(min_length=1, max_length=64)
    """The kind of the doctor's verdict, such as `sound`."""
    reason: str
    """The verdict's reason, which may quote the trace."""
    redacted_reason: str | None = None
    """The reason that the doctor gives for the same verdict without the text, if it has one."""

    def without_text(self) -> "WholeTrace":
        """Return the same figures and verdict, with a reason that quotes nothing."""
        reason = self.redacted_reason or "the reason needs the text, which is removed."
        return self.model_copy(update={"reason": reason})


class Excerpt(Part):
    """Where some steps were cut from. The answer before them has become the prompt's end."""

    first_step: Count
    """The number that step 0 had in the whole trace."""
    steps: Count
    """In the whole trace."""
    tokens_before: Count
    """The tokens of the answer that now end the prompt."""
    whole: WholeTrace | None = None
    """Null if the whole trace's figures are unknown."""


class RedactedStep(Part):
    """What a step's scores and probabilities said, worked out before they were removed."""

    cause: Literal["penalized", "lost the draw", "rejected"] | None = None
    """Why the step ended, where its ranks cannot tell."""
    paths: dict[str, list[Count]] = {}
    """For each other way through the lattice, by its name, the rank that it picks in each slot."""
    predictable: list[Count] = []
    """The reached slots in which the target was over 80% sure of its token."""
    predictable_missed: list[Count] = []
    """Those of them in which the drafter did not have that token."""
    scored: bool = False
    """Whether the step had transition scores."""
    overflowed: bool = False
    """Whether any of the drafter's scores was not finite."""
    target_nans: Count = 0
    """Positions at which the target's logits were NaN."""
    impossible: Count = 0
    """Committed tokens to which the target gave no chance."""
    near_ties: Count = 0
    """Committed tokens that rounding may have decided."""
    part: Literal["reasoning", "tool call", "code", "other text", "unknown"] = "unknown"
    """The part of the answer that the step began in."""


class DraftCount(Part):
    """Some of the drafts that the verify reached."""

    drafts: Count
    """How many there were."""
    accepted: Count
    """How many of them were accepted."""


class ConfidenceCount(DraftCount):
    """The reached drafts in one fifth of the range of DSpark's confidence."""

    fifth: Annotated[Count, Field(lt=5)]
    """0 for a confidence below 0.2, and so on."""
    mean: Share
    """Their mean confidence, to two decimals."""


class GreedyDrafts(Part):
    """The reached drafts that were picked greedily for a target that sampled."""

    drafts: Count
    """How many there were."""
    p: Share
    """Their mean chance of acceptance, to two decimals."""
    overlap: Share
    """That chance had they been drawn from q, to two decimals."""


class Totals(Part):
    """Figures of a whole redacted answer, which do not say where in it anything was."""

    kinds: dict[TokenType, DraftCount] = {}
    """By the kind of token that belonged in the slot, such as word or number."""
    confidence: list[ConfidenceCount] = Field(default=[], max_length=5)
    """Empty unless the drafter gave confidences."""
    greedy_drafts: GreedyDrafts | None = None
    """Null unless drafts were greedy and the target sampled."""


class Redacted(Part):
    """What analyses need to know of a text that has been removed, and of its numbers."""

    thinking: list[bool] = Field(max_length=MAX_TOKENS)
    """For each output token, whether a think block is open after it."""
    loops: bool
    """Whether the answer ends by repeating itself."""
    lookup_steps: Count
    """The steps that n-gram lookup would take."""
    steps: list[RedactedStep] | None = Field(None, max_length=MAX_TOKENS)
    """One for each step. Null in the older form, which kept the numbers and so is not safe."""
    totals: Totals | None = None
    """Null in the older form."""
    types: list[str] | None = Field(default=None, max_length=MAX_TOKENS)
    """Only in the older form: each output token's kind, such as word or number."""

    @property
    def is_older_form(self) -> bool:
        """Whether the trace still has the numbers from which its text can be worked out."""
        return self.steps is None


class Trace(Part):
    """One assistant turn of speculative decoding."""

    format: Literal["dflash2-trace"] = "dflash2-trace"
    """Marks the file as a trace."""
    version: Literal[1] = 1
    """Readers ignore unknown fields; a new optional field does not change the version."""
    kind: Literal["run", "replay"] = "run"
    """A replay drafts again on a text that is already fixed."""
    source: str | None = None
    """In a replay, the hash of what it replays."""
    status: Status
    """A run cut short keeps its steps, and may have none."""
    run: Run
    """How the trace was made."""
    prompt: Prompt
    """What was asked."""
    output: Output
    """What was answered."""
    logged: Logged | None = None
    """In the replay of a logged answer, what the log says of it."""
    own_steps: list[Count] | None = Field(default=None, max_length=MAX_TOKENS)
    """In the replay of a trace, the tokens of each step that the drafter takes along the text by
    its own anchors, as in a real run. `steps` are at the source's anchors."""
    excerpt: Excerpt | None = None
    """Null in a whole trace."""
    redacted: Redacted | None = None
    """Set if the text is removed. Token ids then mean nothing beyond their own place."""
    tokens: dict[int, Token]
    """Every id that occurs, once."""
    steps: list[Step] = Field(max_length=MAX_TOKENS)
    """In order."""

    @property
    def text_ids(self) -> list[int]:
        """Prompt + output, which step positions index."""
        return self.prompt.token_ids + self.output.token_ids

    @property
    def redacted_steps(self) -> list[RedactedStep] | None:
        """What stands in for the steps' numbers; None if they were not removed."""
        return self.redacted.steps if self.redacted else None

    def fingerprint(self) -> str:
        """Return the SHA-256 of the text and the paths: what a replay's `source` holds."""
        paths = [[step.position, step.path] for step in self.steps]
        return content_hash(self.prompt.token_ids, self.output.token_ids, paths)

    def save(self, path: str | Path) -> Path:
        """Write JSON, gzipped if the name ends in `.gz`, and return the path.

        The file is whole or absent.
        """
        path = Path(path)
        data = dumps(self)
        if path.suffix.lower() == ".gz":
            data = gzip.compress(data, _GZIP_LEVEL, mtime=0)
        return atomic.write(path, data)

    def __repr__(self) -> str:
        steps = counted(len(self.steps), "step")
        return f"<Trace: {self.run.method} {self.kind}, {steps}, {self.status}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        import tracing  # a notebook asks the object itself, so this one call has to go upwards

        return tracing.to_html(self, frame=True)


def snapshot(trace: Trace) -> Trace:
    """The steps so far of a trace that another thread is writing."""
    steps = trace.steps[:]
    output_length = 1  # the prefill's token
    if steps:
        text_length = steps[-1].position + 1 + len(steps[-1].emitted)
        output_length = text_length - len(trace.prompt.token_ids)
    output = Output(text="", token_ids=trace.output.token_ids[:output_length])
    parts = {"steps": steps, "output": output, "tokens": dict(trace.tokens), "status": "cancelled"}
    return trace.model_copy(update=parts)


def dumps(trace: Trace) -> bytes:
    """A trace as one line of strict JSON, in which NaN and the infinities are strings."""
    return to_json(trace, inf_nan_mode="strings") + b"\n"


def content_hash(*parts: object) -> str:
    """SHA-256 of some values' JSON. Stored names and keys depend on its exact form."""
    return hashlib.sha256(json.dumps(parts, separators=(",", ":")).encode()).hexdigest()


def json_schema() -> dict[str, Any]:
    """Return a trace's JSON Schema as a dict, as docs/trace.schema.json holds it."""
    schema = Trace.model_json_schema()
    schema["required"] = ["format", "version", *schema["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}

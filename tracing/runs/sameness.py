"""What "the same" means: for two models, two runs, and a job and the folder that it resumes.

Every field of `Run` has one role below, and a test fails until a new field is given one. Most
questions are answered from those roles. The key of kept lattices and the marks list their fields
themselves, since released files are found by them.

Earlier releases recorded no hash of the target, and no format of its quantisation. A missing one
is unknown, and is no difference.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from dflash2.loading.bitsandbytes_settings import settings_among
from tracing.format.trace import OWN_METHOD, Model, Prompt, Run, content_hash
from tracing.request.loading_again import QUANTIZATION_ARGUMENT
from tracing.request.options import OPTIONS, Options
from tracing.request.request import Request
from tracing.runs.tables.header import Header

TARGET = {"target", "dtype"}
DRAFTER = {"drafter", "method", "drafter_settings", "ablation"}
BLOCK = {"slots", "selector", "verify"}
SAMPLING = {"sampling", "seed", "draft_sampling"}
ENGINE = {"engine", "engine_args"}
MACHINE = {"device", "versions", "hub_kernels", "cached_tokens"}
FOLLOWS_FROM_METHOD = {"candidate_walk"}
ABOUT_THE_CHECKPOINT = {"checkpoint_settings", "assumed_settings"}
OUTCOME = {"decode_seconds", "prefill_seconds", "verify_seconds", "missing", "dropped", "error"}

# Models and runs


def other_weights(then: Model | None, now: Model | None) -> tuple[str, str] | None:
    """Two models' hashes, shortened for a message, if both are known and they differ."""
    if then and now and then.hash and now.hash and then.hash != now.hash:
        return then.hash[:12], now.hash[:12]
    return None


def other_quantization(a: Run, b: Run) -> bool:
    """Whether two runs' targets are known to be quantised differently.

    Engines have their own names for one method, so between two only its presence is compared.
    """
    if a.engine != b.engine:
        return bool(a.target.quantization) != bool(b.target.quantization)
    return (
        a.target.quantization != b.target.quantization
        or _other_format(a.target, b.target)
        or settings_among(a.engine_args) != settings_among(b.engine_args)
    )


def _other_format(a: Model, b: Model) -> bool:
    formats = {a.quantization_format, b.quantization_format}
    return None not in formats and len(formats) > 1


def same_model(a: Model | None, b: Model | None) -> bool:
    """Whether two records name one model, loaded alike. None is the same only as None."""
    if a is None or b is None:
        return a is b
    may_be_unknown = {"hash", "quantization_format"}
    if a.model_dump(exclude=may_be_unknown) != b.model_dump(exclude=may_be_unknown):
        return False
    return not other_weights(a, b) and not _other_format(a, b)


def same_pair(a: Run, b: Run) -> bool:
    """Whether two runs had one target and one drafter, set up alike."""
    same_models = same_model(a.target, b.target) and same_model(a.drafter, b.drafter)
    return same_models and _agree(a, b, (TARGET | DRAFTER) - {"target", "drafter"})


def same_drafting(a: Run, b: Run) -> bool:
    """Whether two runs would take the same steps along one text."""
    return same_pair(a, b) and _agree(a, b, BLOCK)


def same_drafts_on_another_engine(a: Run, b: Run) -> bool:
    """Whether two engines ran what should give the same lattices.

    Engines name a drafter and spell its settings in their own ways. So its weights decide, with
    those settings that were changed from the checkpoint's.
    """
    if a.engine == b.engine or not a.drafter or not b.drafter:
        return False
    changed = a.checkpoint_settings.keys() | b.checkpoint_settings.keys()
    return (
        a.target.name == b.target.name
        and not other_weights(a.target, b.target)
        and not other_quantization(a, b)
        and a.drafter.hash == b.drafter.hash
        and all(a.drafter_settings.get(key) == b.drafter_settings.get(key) for key in changed)
        and _agree(a, b, (BLOCK - {"verify"}) | {"ablation"})
    )


def what_decides_lattices(run: Run) -> dict[str, Any]:
    """The part of a run that names its kept lattices. Released keys depend on its exact form."""
    decisive = run.model_dump(
        mode="json",
        include={
            "target": {"name", "revision", "dtype"},
            "drafter": {"name", "hash", "dtype"},
            "drafter_settings": True,
            "selector": True,
        },
    )
    if run.ablation:
        decisive["ablation"] = run.ablation
    if run.target.hash:
        decisive["target_hash"] = run.target.hash
    if run.target.quantization_format:
        decisive["quantization"] = [run.target.quantization_format, settings_among(run.engine_args)]
    return decisive


def _agree(a: Run, b: Run, fields: Iterable[str]) -> bool:
    return all(getattr(a, field) == getattr(b, field) for field in fields)


# The settings of traces


def differing_settings(headers: Sequence[Header]) -> dict[str, list[Any]]:
    """By dotted name, each trace's value of the settings in which some traces differ."""
    settings_by_trace = list(map(_settings_of, headers))
    names = dict.fromkeys(name for settings in settings_by_trace for name in settings)
    differing = {}
    for name in names:
        values = [settings.get(name) for settings in settings_by_trace]
        known = values
        if name == "target.hash":
            known = [value for value in values if value is not None]
        if any(value != known[0] for value in known):
            differing[name] = values
    return differing


def may_differ_in_a_set(name: str) -> bool:
    """Whether traces that differ in this setting are still one experiment."""
    return name.partition(".")[0] in MACHINE or name in ("seed", "sampling.max_new_tokens")


def same_but_for_the_prefix_cache(a: Header, b: Header) -> bool:
    """Whether two traces' settings differ at most in their cached tokens and their seeds."""
    return differing_settings([a, b]).keys() <= {"cached_tokens", "seed"}


def _settings_of(header: Header) -> dict[str, Any]:
    settings = header.run.model_dump(mode="json", exclude=OUTCOME | ABOUT_THE_CHECKPOINT)
    return _flattened({"kind": header.kind, "template_args": header.template_args} | settings)


def _flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values in one dict, by dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


# A job and its folder

# What a folder from an earlier release does not say. It is unknown there, not different.
_RECORDED_LATER = ("target_hash", "quantization_format", "references")
_IN_WORDS = {
    "slots": "the drafts a step",
    "drafter_settings": "the drafter's settings",
    "checkpoint_settings": "the drafter's settings",
    "target_hash": "the target's weights",
    "quantization": "the target's quantisation",
    "quantization_format": "the target's quantisation",
}


def run_settings(run: Run) -> dict[str, Any]:
    """The settings that decide a trace, as a folder's header holds them."""
    decisive = TARGET | DRAFTER | BLOCK | SAMPLING | ENGINE | {"checkpoint_settings"}
    decisive.remove("sampling")  # its fields stand in the header one by one
    return run.sampling.model_dump(mode="json") | run.model_dump(mode="json", include=decisive)


def prompt_set_settings(run: Run, options: Options) -> dict[str, Any]:
    """What a folder of traces must have been begun with. Its prompts are checked one by one."""
    return asdict(options.settings) | run_settings(run) | options.asking


def benchmark_settings(
    requests: Sequence[Request], options: Options, target_hash: str | None
) -> dict[str, Any]:
    """What a benchmark's folder must have been begun with. Drafters may be added to it."""
    models = asdict(options.models)
    for name in ("drafter", "drafter_revision", "timeout"):
        del models[name]
    hashes = {
        "engine_args": content_hash(options.models.engine_args),  # they may hold a secret
        "prompts": _prompts_hash(requests),
        "references": content_hash([request.answer for request in requests]),
        "target_hash": target_hash,
    }
    settings = models | asdict(options.settings) | options.asking
    return settings | hashes | _overriding(requests, options)


def changed_settings(held: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """The settings of a job that differ from those in a folder's header."""
    # An option that is newer than the folder had its default in it. So had a drafter's setting.
    defaults = {name: option.default for name, option in OPTIONS.items()}
    then = _comparable(defaults | dict(held))
    now = _comparable(wanted)
    if isinstance(then.get("drafter_settings"), dict):
        then["drafter_settings"] = now.get("drafter_settings", {}) | then["drafter_settings"]
    changed = []
    for name, value in now.items():
        unknown = name in _RECORDED_LATER and (value is None or then.get(name) is None)
        if not unknown and then.get(name) != value:
            changed.append(_IN_WORDS.get(name, name))
    if "drafter" in changed and _is_the_same_own_method(then, now):
        changed[changed.index("drafter")] = "the method's source"
    return changed


def _is_the_same_own_method(then: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Whether two headers name one own method, in whichever version."""
    if not then.get("method") == now.get("method") == OWN_METHOD:
        return False
    return (
        isinstance(then["drafter"], dict) and then["drafter"].get("name") == now["drafter"]["name"]
    )


def method_is_unchecked(wanted: Mapping[str, Any]) -> bool:
    """Whether a job's drafter is an own method with no hash, so that a change would not show."""
    return wanted.get("method") == OWN_METHOD and not wanted["drafter"]["hash"]


def target_is_unchecked(held: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """Whether nothing shows that a folder's target still has the weights that it had."""
    then = _comparable(held)
    now = _comparable(wanted)
    if now.get("target_hash"):
        return not then.get("target_hash")
    # With no hash, only a hub's revision names the weights. A benchmark checks that arm by arm.
    return isinstance(now["target"], dict) and not now["target"]["revision"]


def _comparable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as JSON would give them back, with what may be unknown of the target apart."""
    values: dict[str, Any] = json.loads(json.dumps(settings))
    if isinstance(values.get("target"), dict):
        values["target_hash"] = values["target"].pop("hash", None)
        values["quantization_format"] = values["target"].pop("quantization_format", None)
        values["quantization"] = values["target"].pop("quantization", None)
        if QUANTIZATION_ARGUMENT in values.get("engine_args", {}):
            values["quantization"] = None  # earlier releases name it only in that argument
    return values


def same_question(a: Prompt, b: Prompt) -> bool:
    """Whether two prompts ask the same. Their rendered texts may differ by the day's date."""
    parts = ("text", "messages", "tools", "template_args")
    return all(getattr(a, part) == getattr(b, part) for part in parts)


# Finding a job's folder in the library. A mark is a short hash of the job's prompts and options,
# and ends the folder's name. Released folders have them, so they must not change.

# The options that existed when marks began. A later one counts only when it is not at its default.
_ALWAYS_MARKED = {
    *("target", "drafter", "revision", "drafter_revision", "device", "dtype", "drafter_dtype"),
    *("trust_remote_code", "allow_pickle", "overrides", "engine", "engine_args", "server"),
    *("temperature", "top_p", "top_k", "seed", "max_new_tokens", "block_size", "selector"),
    *("draft_sampling", "system", "reasoning", "raw"),
}


def prompt_set_mark(requests: Sequence[Request], options: Options) -> str:
    """The end of the name of a prompt set's folder."""
    marked: dict[str, Any] = {
        "models": _marked(asdict(options.models)),
        "settings": _marked(asdict(options.settings)),
    }
    marked |= _marked(options.asking) | _overriding(requests, options)
    return content_hash(_prompts_hash(requests), marked)[:8]


def log_mark(requests: Sequence[Request], options: Options) -> str:
    """The end of the name of a replayed log's folder."""
    answers = [
        request.logged.token_ids if request.tokens else request.logged.message.model_dump()
        for request in requests
        if request.logged
    ]
    return content_hash(prompt_set_mark(requests, options), answers)[:8]


def _marked(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that count in a mark."""
    return {
        name: value
        for name, value in values.items()
        if name in _ALWAYS_MARKED or value != OPTIONS[name].default
    }


def _prompts_hash(requests: Sequence[Request]) -> str:
    """The `content_hash` of a list of the requests, which is never written out whole."""
    digest = hashlib.sha256(b"[[")
    for place, request in enumerate(requests):
        messages = [message.model_dump() for message in request.messages]
        parts: list[Any] = [messages, request.follow_ups]
        later_parts = [request.tools, request.template_args, request.options, request.raw]
        # A request that is only messages hashes as it did before it could be more.
        if any(later_parts):
            parts += later_parts
        if request.tokens:
            parts.append(request.tokens.ids)
        if place:
            digest.update(b",")
        digest.update(json.dumps(parts, separators=(",", ":")).encode())
    digest.update(b"]]")
    return digest.hexdigest()


def _overriding(requests: Sequence[Request], options: Options) -> dict[str, list[str]]:
    """The options that were chosen over the requests' own, as an entry of a job's settings."""
    names = sorted(options.chosen & {name for request in requests for name in request.options})
    return {"overriding": names} if names else {}

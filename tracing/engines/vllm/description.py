"""From what the workers say of the engine to a `Run`. It runs in a server, so never downloads."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from dflash2.errors import UserError
from dflash2.loading.assumptions import Checkpoint, read_checkpoint
from dflash2.loading.layouts import Sections
from dflash2.loading.model_files import read_json, resolved_revision, weights_hash
from dflash2.model.config import IMPLIED
from dflash2.settings import Settings
from tracing.engines.provenance import describe_run, versions
from tracing.engines.steps import LATTICE_FIELDS, TARGET_FIELDS
from tracing.engines.vllm.protocol import recorder_reply
from tracing.format.trace import Run

_UNREAD = {"any key that it lacks": "left to vLLM, since this program cannot check this drafter"}


def known_checkpoint(folder: Path) -> Checkpoint | None:
    """A drafter's checkpoint, or None if only vLLM knows its maths. The taps work either way."""
    try:
        return read_checkpoint(folder, may_be_quantized=True)
    except UserError:
        return None


def describe(replies: Sequence[Any], original: Checkpoint | None = None) -> tuple[Run, int]:
    """The engine's part of a `Run`, and its context limit, from `lens_describe`.

    `original` is the drafter's checkpoint, where vLLM was given a changed copy.
    """
    info = _recorder_info(replies)
    fields = {
        key: info[key] for key in ("target", "device", "slots", "draft_sampling") if key in info
    }
    missing = ["timings"]
    if not info["sees_target"] or "drafter" not in info:
        missing += TARGET_FIELDS
    if "drafter" in info:
        fields |= _drafter_fields(info, original)
        if not info["sees_lattice"]:
            missing += [name for name in LATTICE_FIELDS if name != "picks"]
            missing += ["p", "logprobs"]
            if fields["drafter_settings"].get("enable_confidence_head"):
                missing.append("confidence")
    run = describe_run(
        Settings(),
        None,
        None,
        info["engine_args"],
        engine="vllm",
        dtype=info["target"]["dtype"],
        missing=list(dict.fromkeys(missing)),
        versions=versions() | {"vllm": info["vllm"]},
        **fields,
    )
    return run, info["context"]


def _recorder_info(replies: Sequence[Any]) -> Any:
    """The reply of the rank that records. A refusal from any rank is raised."""
    if refusals := [reply["refusal"] for reply in replies if reply and "refusal" in reply]:
        raise UserError(f"{refusals[0]} docs/vllm.md says what can be traced.")
    if (info := recorder_reply(replies)) is None:
        raise UserError(
            "The tracer did not see the model load. Before 0.34, vLLM may have chosen its V1 model "
            "runner, which cannot be traced: set VLLM_USE_V2_MODEL_RUNNER=1."
        )
    return info


def _drafter_fields(info: Mapping[str, Any], original: Checkpoint | None) -> dict[str, Any]:
    """The fields of a `Run` that describe the drafter."""
    drafter = dict(info["drafter"])
    method = info["method"]
    built = dict(info["in_force"])  # settings as vLLM has built them
    causal_layers = built.pop("causal_layers", None)
    if method == "ngram":
        return {"drafter": drafter, "method": method, "drafter_settings": built}
    # MTP's weights lie among the target's, which are too large to hash.
    inside_target = method == "mtp" and drafter["name"] == info["target"]["name"]
    if inside_target:
        drafter["name"] = "mtp"
    folder = None if inside_target else _folder(drafter)
    if folder is not None:
        drafter["revision"] = resolved_revision(folder)
        with suppress(OSError, UserError):  # vLLM may keep weights elsewhere, or in another form
            drafter["hash"] = weights_hash(folder)
        if (loaded := known_checkpoint(folder)) is not None:
            built |= _causality_if_changed(causal_layers, loaded)
            return {"drafter": drafter} | _known_fields(method, built, loaded, original or loaded)
    # An MTP head and a draft model have no settings beside the model's own.
    has_settings = not inside_target and method != "draft_model"
    written = _as_written(folder) if folder and has_settings else {}
    return {
        "drafter": drafter,
        "method": method,
        "selector": method in ("dflash2", "dspark"),
        "drafter_settings": written | _without_implied(built, written),
        "assumed_settings": _UNREAD if has_settings else None,
    }


def _causality_if_changed(causal_layers: list[bool] | None, loaded: Checkpoint) -> dict[str, Any]:
    """The setting `is_causal`, if vLLM has not made the layers causal as the config says."""
    if not causal_layers:
        return {}
    config = loaded.config
    if causal_layers == [config.causal(i) for i in range(config.num_hidden_layers)]:
        return {}
    all_alike = len(set(causal_layers)) == 1
    return {"is_causal": causal_layers[0] if all_alike else None}


def _known_fields(
    method: str, built: dict[str, Any], loaded: Checkpoint, original: Checkpoint
) -> dict[str, Any]:
    """The settings in force of a drafter that we can read, and where the original's differ."""
    stated = original.config.model_dump(mode="json")
    used = _without_implied(IMPLIED | loaded.config.model_dump(mode="json") | built, stated)
    stored = IMPLIED | stated
    return {
        "method": loaded.config.method,
        "selector": method == "dflash2" or bool(loaded.config.markov_rank),
        "drafter_settings": used,
        "checkpoint_settings": {key: stored[key] for key in used if used[key] != stored[key]},
        "assumed_settings": original.assumed,
    }


def _without_implied(settings: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, less those at their `IMPLIED` values that the config does not state."""
    kept = dict(settings)
    for key in IMPLIED.keys() - stated.keys():
        if kept.get(key) == IMPLIED[key]:
            del kept[key]
    return kept


def _folder(model: Mapping[str, Any]) -> Path | None:
    """The folder of a model that is on this machine, under its own name or in the hub's cache."""
    if Path(model["name"]).is_dir():
        return Path(model["name"])
    with suppress(ValueError):  # a name that is no hub id, such as a bucket's
        cached = try_to_load_from_cache(model["name"], "config.json", revision=model["revision"])
        return Path(cached).parent if isinstance(cached, str) else None
    return None


def _as_written(folder: Path) -> dict[str, Any]:
    """The config's own keys, out of their sections."""
    try:
        keys = Sections.of(read_json(folder / "config.json")).keys
    except (UserError, TypeError):
        return {}
    return {key: value for key, value in keys.items() if not key.endswith("_config")}

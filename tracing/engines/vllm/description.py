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
from dflash2.settings import Settings
from tracing.engines.provenance import describe_run, versions
from tracing.engines.steps import LATTICE_FIELDS, TARGET_FIELDS
from tracing.engines.vllm.protocol import recorder_reply
from tracing.format.trace import Run

_UNREAD = {"any key that it lacks": "left to vLLM, since this program cannot check this drafter"}


def known_checkpoint(folder: Path) -> Checkpoint | None:
    """None for a drafter whose maths only vLLM knows. The taps do not need them."""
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
    missing = ["timings", *([] if info["sees_target"] and "drafter" in info else TARGET_FIELDS)]
    if "drafter" in info:
        fields |= _drafter_fields(info, original)
        if not info["sees_lattice"]:
            missing += [*(name for name in LATTICE_FIELDS if name != "picks"), "p", "logprobs"]
            missing += ["confidence"] * bool(
                fields["drafter_settings"].get("enable_confidence_head")
            )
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
    if refusals := [reply["refusal"] for reply in replies if reply and "refusal" in reply]:
        raise UserError(f"{refusals[0]} docs/vllm.md says what can be traced.")
    if (info := recorder_reply(replies)) is None:
        raise UserError(
            "The taps did not see the model load. Before 0.34, vLLM may have chosen its V1 model "
            "runner, which has none: set VLLM_USE_V2_MODEL_RUNNER=1."
        )
    return info


def _drafter_fields(info: Mapping[str, Any], original: Checkpoint | None) -> dict[str, Any]:
    drafter, built, method = dict(info["drafter"]), dict(info["in_force"]), info["method"]
    causal = built.pop("causal_layers", None)
    if method == "ngram":
        return {"drafter": drafter, "method": method, "drafter_settings": built}
    # MTP's weights lie among the target's, which are too large to hash.
    inside = method == "mtp" and drafter["name"] == info["target"]["name"]
    folder = None if inside else _folder(drafter)
    drafter |= {"name": "mtp"} if inside else {}
    if folder is not None:
        drafter["revision"] = resolved_revision(folder)
        with suppress(OSError, UserError):  # vLLM may keep weights elsewhere, or in another form
            drafter["hash"] = weights_hash(folder)
    if folder is None or (given := known_checkpoint(folder)) is None:
        plain = inside or method == "draft_model"  # these have no settings beside the model's own
        written = _as_written(folder) if folder and not plain else {}
        return {
            "drafter": drafter,
            "method": method,
            "selector": method in ("dflash2", "dspark"),
            "drafter_settings": written | built,
            "assumed_settings": None if plain else _UNREAD,
        }
    config, original = given.config, original or given
    if causal and causal != [config.causal(i) for i in range(config.num_hidden_layers)]:
        built["is_causal"] = causal[0] if len(set(causal)) == 1 else None
    used = config.model_dump(mode="json") | built
    own = {"is_neox_style": True} | original.config.model_dump(mode="json")
    return {
        "drafter": drafter,
        "method": config.method,
        "selector": method == "dflash2" or bool(config.markov_rank),
        "drafter_settings": used,
        "checkpoint_settings": {key: own[key] for key in used if used[key] != own[key]},
        "assumed_settings": original.assumed,
    }


def _folder(model: Mapping[str, Any]) -> Path | None:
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
    return {key: x for key, x in keys.items() if not key.endswith("_config")}

"""The target that a drafter was trained for, which `train` saves in the drafter's folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dflash2 import atomic
from dflash2.advice import Advice, Use, with_values
from dflash2.errors import Misfit, UserError
from tracing.format.trace import Model
from tracing.request.loading_again import QUANTIZATION_ARGUMENT, chooses_quantization
from tracing.request.models import Models

FILE = "trained_for.json"


class TrainedFor(BaseModel):
    """A drafter's own target."""

    target: str  # a hub id, or a folder's absolute path
    revision: str | None = None  # only if the training named one
    weights: str | None = None  # the hub's commit, or the hash of a folder's weights
    raw: bool = False  # the target has no chat template
    quantization: str | None = None  # what was in force, such as "bitsandbytes nf4"
    quantize: str | None = None  # that option, if the target was quantised as it loaded

    @classmethod
    def of(cls, models: Models, loaded: Model, raw: bool) -> "TrainedFor":
        asked = models.quantize != "none" or QUANTIZATION_ARGUMENT in models.engine_args
        return cls(
            target=_whole_name(models.target),
            revision=models.revision,
            weights=loaded.hash or loaded.revision,
            raw=raw,
            quantization=loaded.quantization_name,
            quantize=loaded.quantize if asked and loaded.quantize != "none" else None,
        )

    def save(self, drafter_folder: Path) -> None:
        atomic.write(drafter_folder / FILE, self.model_dump_json(indent=2).encode() + b"\n")

    def is_same_as(self, target: Model) -> bool:
        """Whether a loaded target is this one: by its weights if both are known, else by name."""
        weights = target.hash or target.revision
        if self.weights and weights:
            return self.weights == weights
        return self.target == _whole_name(target.name)

    @property
    def is_local(self) -> bool:
        return Path(self.target).is_absolute()


def trained_for(drafter: str) -> TrainedFor | None:
    """The target that a drafter's folder names. None for any other drafter."""
    source = Models(drafter=drafter).drafter_source
    if not source:
        return None
    path = Path(source).expanduser() / FILE
    try:
        return TrainedFor.model_validate_json(path.read_bytes())
    except OSError:  # no such folder or file; loading the drafter tells what else is wrong
        return None
    except ValidationError:
        raise UserError(
            Advice(f"{path} is damaged. Delete it, and name the target with ", Use("target"), ".")
        ) from None


def options_for_own_target(drafter: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that run a drafter's own target, where `given` leaves the target open.

    A drafter's folder may come from anyone, so it never chooses whose code is trusted.
    """
    trusts_code = given.get("trust_remote_code") or given.get("allow_pickle")
    if given.get("target") or given.get("server") or trusts_code:
        return {}
    saved = trained_for(drafter)
    if saved is None:
        return {}
    options = {"target": saved.target, "revision": saved.revision, "raw": saved.raw}
    if saved.quantize and not chooses_quantization(given) and given.get("engine") != "vllm":
        options["quantize"] = saved.quantize
    return options


def refuse_a_lost_target(models: Models) -> None:
    """Refuse to run a drafter's own target if its folder has gone."""
    saved = trained_for(models.drafter)
    if saved is None or saved.target != models.target:
        return
    if saved.is_local and not Path(saved.target).is_dir():
        raise UserError(
            Advice(
                f"This drafter was trained for the target in {saved.target}, which is not there. "
                "Say where it is now with ",
                Use("target"),
                ".",
            )
        )


def other_target_notices(drafter: str, target: Model) -> list[str]:
    """A notice if a drafter was trained for another target than this one.

    It is saved in traces, so it names no folder. A copy of the target elsewhere is no other one.
    """
    saved = trained_for(drafter)
    if saved is None or saved.is_same_as(target):
        return []
    if _whole_name(target.name) == saved.target:
        other = "another version of this target"
    elif saved.is_local:
        other = f"another target, which its {FILE} names"
    else:
        other = f"another target, {saved.target}"
    return [f"This drafter was trained for {other}. It may draft poorly for this one."]


def with_own_target(misfit: Misfit, drafter: str) -> UserError:
    """The refusal of a drafter that does not fit a target, with its own target if that is known."""
    saved = trained_for(drafter)
    if saved is None:
        return misfit
    options = {"target": saved.target}
    if saved.quantize:
        options["quantize"] = saved.quantize
    return UserError(misfit.message + " It was trained with " + with_values(options) + ".")


def _whole_name(target: str) -> str:
    """A folder's absolute path. A hub id is returned as it is."""
    folder = Path(target).expanduser()
    return str(folder.resolve()) if folder.is_dir() else target

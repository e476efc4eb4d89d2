"""What a training's first run settled, and every later run of it must keep to."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveInt, ValidationError

from dflash2 import atomic
from dflash2.advice import Advice, Use, with_values
from dflash2.errors import UserError
from dflash2.loading.quantization import stored_quantization
from tracing.request.loading_again import QUANTIZATION_ARGUMENT
from tracing.request.models import Models

_FILE = "work/plan.json"


class WorkRecord(BaseModel):
    """Its defaults are those of a folder from a release, which has none."""

    quantizing: dict[str, Any] = {}  # the options that quantised the target as it loaded
    prompts_per_file: PositiveInt | None = None
    answers_per_pass: PositiveInt | None = None

    @classmethod
    def read(cls, out: Path) -> "WorkRecord":
        path = out / _FILE
        if not path.exists():
            return cls()
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise UserError(f"{path} is damaged. Delete it, or choose another folder.") from None

    def save(self, out: Path) -> None:
        atomic.write(out / _FILE, self.model_dump_json(indent=2).encode() + b"\n")

    def named(self, target_name: str) -> str:
        """A target's name for what it writes, so that each quantisation has files of its own."""
        if not self.quantizing:
            return target_name
        return f"{target_name} {json.dumps(self.quantizing, sort_keys=True)}"

    def check_quantizing(self, now: dict[str, Any], out: Path) -> None:
        """Refuse to go on with a target that is quantised otherwise than when training began."""
        if now == self.quantizing:
            return
        raise UserError(
            f"The training in {out} began with the target quantised differently, which gives "
            "other features. Go on with "
            + with_values(self.quantizing or {"quantize": "none"})
            + Advice(", or choose another folder with ", Use("out"), ".")
        )


def name_with_revision(models: Models) -> str:
    return f"{models.target}@{models.revision}" if models.revision else models.target


def quantizing_options(models: Models, target_config: Any) -> dict[str, Any]:
    """The options that quantise a target as it loads. A quantised checkpoint needs none."""
    if stored_quantization(target_config):
        return {}
    if settings := models.engine_args.get(QUANTIZATION_ARGUMENT):
        return {"engine_args": {QUANTIZATION_ARGUMENT: settings}}
    return {} if models.quantize == "none" else {"quantize": models.quantize}

"""A list of runs, each with the settings that tell it from the others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from dflash2.settings import SAMPLING
from tracing.runs.library import SavedRun

_SHOWN_AS = {"max_new_tokens": "at most {} tokens", "slots": "{} drafts", "turn": "turn {}"}
_PLAIN = (*SAMPLING, "slots", "turn", "draft_sampling", "dtype", "engine", "reasoning")
_OFF = {
    "min_p": 0,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "repetition_penalty": 1,
    "stop": [],
}


def entries(runs: Sequence[SavedRun]) -> list[dict[str, Any]]:
    """A setting shows if it is not the commonest, or if it differs among runs of one name."""
    each = [_phrases(run) for run in runs]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    namesakes: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run, phrases in reversed(
        list(zip(runs, each, strict=True))
    ):  # of equals, the oldest is usual
        for key, phrase in phrases.items():
            counts[key][phrase] += 1
            namesakes[run.name, key].add(phrase)
    usual = {key: own.most_common(1)[0][0] for key, own in counts.items()}
    usual |= {"kind": "", "turn": "", "status": ""}
    return [
        _entry(run, [x for k, x in own.items() if x != usual[k] or len(namesakes[run.name, k]) > 1])
        for run, own in zip(runs, each, strict=True)
    ]


def _entry(run: SavedRun, differs: list[str]) -> dict[str, Any]:
    return {
        "id": run.id,
        "name": run.name,
        "traces": run.traces,
        "created": run.created,
        "drafter": run.model("drafter"),
        "length": run.acceptance_length,
        "differs": [phrase for phrase in differs if phrase],
    }


def _phrases(run: SavedRun) -> dict[str, str]:
    """By setting, in the order of their weight. An empty phrase is for what needs no mention."""
    settings = run.settings
    if "target" not in settings:
        return {}
    drafted = settings.get("drafter") is not None
    phrases = {role: (run.model(role) or "").rpartition("/")[2] for role in ("drafter", "target")}
    phrases |= {
        "kind": "replay" * (settings.get("kind") == "replay"),
        "status": "stopped" * (settings.get("status", "complete") != "complete"),
        "selector": "selector off" * (settings.get("selector") is False and _can_select(settings)),
        "ablation": f"without {settings['ablation']}" if settings.get("ablation") else "",
        "overrides": _pairs(settings.get("drafter_settings"), settings.get("checkpoint_settings")),
        "template_args": _pairs(settings.get("template_args"), settings.get("template_args")),
        "system": f"system “{str(settings['system'])[:24]}”" if settings.get("system") else "",
        "raw": "raw text" * bool(settings.get("raw")),
    }
    for key in (key for key in _PLAIN if settings.get(key) is not None):
        value = f"{settings[key]:g}" if isinstance(settings[key], float) else settings[key]
        phrases[key] = _SHOWN_AS.get(key, f"{key.replace('_', ' ')} {{}}").format(value)
    phrases |= {key: "" for key in _OFF if settings.get(key, _OFF[key]) == _OFF[key]}
    if not settings.get("temperature") or settings.get("kind") == "replay":
        phrases.pop("draft_sampling", None)  # it had no effect
    if settings.get("turn") == 1:
        phrases["turn"] = ""
    if not drafted:
        phrases["drafter"] = "no drafter"
        phrases.pop("slots", None)
    return phrases


def _can_select(settings: dict[str, Any]) -> bool:
    own = settings.get("drafter_settings")
    return isinstance(own, dict) and bool(own.get("selector_rank") or own.get("markov_rank"))


def _pairs(values: object, keys: object) -> str:
    if not isinstance(values, dict) or not isinstance(keys, dict):
        return ""
    return ", ".join(f"{key}={values.get(key)}".replace(" ", "") for key in keys)

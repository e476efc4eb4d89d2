"""A list of runs, each with the settings that tell it from the others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from dflash2.english import counted, in_a_sentence, quoted
from dflash2.settings import SAMPLING
from tracing.format.trace import OWN_METHOD
from tracing.request.method_again import MethodState, what_differs
from tracing.runs.library import SavedRun

# The settings that `_plain_phrase` words.
_PLAIN = (*SAMPLING, "slots", "turn", "draft_sampling", "dtype", "engine", "reasoning")
# The values at which these settings do nothing, and so need no mention.
_OFF = {
    "min_p": 0,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "repetition_penalty": 1,
    "stop": [],
}
_LONGEST_QUOTE = 24  # characters


def entries(runs: Sequence[SavedRun]) -> list[dict[str, Any]]:
    """An entry for each of some runs, which come newest first.

    A setting shows if it is not the commonest, or if it differs among runs of one name.
    """
    described = [(run, _phrases(run)) for run in runs]
    counts: dict[str, Counter[str]] = defaultdict(Counter)  # by setting
    namesakes: dict[tuple[str, str], set[str]] = defaultdict(set)  # by run name and setting
    for run, phrases in reversed(described):  # so that of equally common ones, the oldest is usual
        for key, phrase in phrases.items():
            counts[key][phrase] += 1
            namesakes[run.name, key].add(phrase)
    usual = {key: count.most_common(1)[0][0] for key, count in counts.items()}
    usual |= {"kind": "", "turn": "", "status": ""}  # these show however common they are

    states: dict[str | None, list[MethodState]] = defaultdict(list)  # by an own method's name
    for run in runs:
        if state := run.method_state:
            states[run.model("drafter")].append(state)

    listed = []
    for run, phrases in described:
        differs = [
            phrase
            for key, phrase in phrases.items()
            if phrase != usual[key] or len(namesakes[run.name, key]) > 1
        ]
        if state := run.method_state:
            differs += what_differs(state, states[run.model("drafter")])
        listed.append(_entry(run, differs))
    return listed


def _entry(run: SavedRun, differs: list[str]) -> dict[str, Any]:
    return {
        "id": run.id,
        "name": run.name,
        "traces": run.traces,
        "created": run.created,
        "drafter": run.model("drafter"),
        "length": run.acceptance_length,
        "estimate": run.estimate,
        "differs": [phrase for phrase in differs if phrase],
    }


def _phrases(run: SavedRun) -> dict[str, str]:
    """A phrase for each setting, the weightiest first. It is empty for what needs no mention."""
    settings = run.settings
    if "target" not in settings:
        return {}
    system = settings.get("system")
    is_replay = settings.get("kind") == "replay"
    selector_off = settings.get("selector") is False and _can_select(settings)
    phrases = {
        "status": run.unfinished_mark,
        "drafter": (run.model("drafter") or "").rpartition("/")[2],
        "target": (run.model("target") or "").rpartition("/")[2],
        "kind": "replay" if is_replay else "",
        "selector": "selector off" if selector_off else "",
        "ablation": f"without {settings['ablation']}" if settings.get("ablation") else "",
        "overrides": _assignments(
            settings.get("drafter_settings"), settings.get("checkpoint_settings")
        ),
        "template_args": _assignments(settings.get("template_args"), settings.get("template_args")),
        "system": f"system prompt {quoted(str(system), _LONGEST_QUOTE)}" if system else "",
        "raw": "raw text" if settings.get("raw") else "",
    }
    for key in _PLAIN:
        if settings.get(key) is not None:
            phrases[key] = _plain_phrase(key, settings[key])
    for key, off in _OFF.items():
        if settings.get(key, off) == off:
            phrases[key] = ""
    if not settings.get("temperature") or is_replay:
        phrases.pop("draft_sampling", None)  # it had no effect
    if settings.get("turn") == 1:
        phrases["turn"] = ""
    if settings.get("drafter") is None:
        phrases["drafter"] = "no drafter"
        phrases.pop("slots", None)
    return phrases


def _plain_phrase(key: str, value: object) -> str:
    match key, value:
        case "max_new_tokens", int(count):
            return f"at most {counted(count, 'token')}"
        case "slots", int(count):
            return counted(count, "draft")
        case "stop", list(texts):
            quotes = [quoted(str(text), _LONGEST_QUOTE) for text in texts]
            return f"stops at {in_a_sentence(quotes, 'or')}"
    shown = f"{value:g}" if isinstance(value, float) else value
    return f"{key.replace('_', ' ')} {shown}"


def _can_select(settings: dict[str, Any]) -> bool:
    """Whether the run's drafter has a selector or a Markov term to switch off."""
    drafter = settings.get("drafter_settings")
    if not isinstance(drafter, dict):
        return False
    if settings.get("method") == OWN_METHOD:  # it may wrap one that has
        return True
    return bool(drafter.get("selector_rank") or drafter.get("markov_rank"))


def _assignments(values: object, keys: object) -> str:
    """`key=value` for each of the keys. A header may hold anything, so neither need be a dict."""
    if not isinstance(values, dict) or not isinstance(keys, dict):
        return ""
    return ", ".join(f"{key}={values.get(key)}".replace(" ", "") for key in keys)

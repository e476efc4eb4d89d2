"""How to set a policy in vLLM, SGLang, llama.cpp and this program.

vLLM's settings are run against the simulation in tests/vllm/test_deploying.py. Those of SGLang
1.0.1 and llama.cpp were only read from their source.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from dflash2.advice import Advice, Use
from tracing.features.whatif.policies import EARLIEST, PADDED, PLAIN, Policy, trained_slots
from tracing.format.trace import Run

THIS_PROGRAM = "This program"
_WITHOUT_DRAFTER = "Start it without a drafter."
_PATH_KINDS = ("chain", "block", "verify")  # they verify the start of the drafter's own path
_VLLM_METHODS = {
    "dflash2": "dflash",
    "dflash": "dflash",
    "dspark": "dspark",
    "draft_model": "draft_model",
}
_BATCH_SIZES = (1, 1024)  # vLLM holds to a schedule's last range for larger batches too
_OWN_LOOKUPS = {"SGLang": "--speculative-algorithm NGRAM", "llama.cpp": "--spec-type ngram-simple"}


class Server(NamedTuple):
    """An engine, in a version whose settings are known."""

    engine: str
    version: str | None
    was_run: bool  # if not, its settings were only read from its source
    setting_of: Callable[[Policy, Run], str | None]

    def setting(self, policy: Policy, run: Run) -> str | None:
        """What makes this server take the policy's steps, or None if nothing does."""
        return _WITHOUT_DRAFTER if policy == PLAIN else self.setting_of(policy, run)


def _vllm_0_28(policy: Policy, run: Run) -> str | None:
    if policy.kind == EARLIEST:
        return _vllm_lookup(policy, run)
    if (run.method, run.drafter_settings.get("layout")) == ("dflash2", "speculators"):
        return None  # it cannot read such a checkpoint
    setting = _vllm_drafter(policy, run)
    if setting and _cuts_its_block(policy, run):
        # The older runner would shorten the block, and only the async scheduler cuts the drafts.
        return f"VLLM_USE_V2_MODEL_RUNNER=1 vllm serve TARGET --async-scheduling {setting}"
    return setting


def _vllm_0_35(policy: Policy, run: Run) -> str | None:
    if policy.kind == PADDED:
        return _vllm_lookup(policy, run)
    return _vllm_drafter(policy, run)


def _vllm_lookup(policy: Policy, run: Run) -> str:
    fewest, most = policy.match
    config = {
        "method": "ngram",
        "num_speculative_tokens": policy.drafts(run),
        "prompt_lookup_min": fewest,
        "prompt_lookup_max": most,
    }
    return _speculative_config(config)


def _vllm_drafter(policy: Policy, run: Run) -> str | None:
    if policy.kind not in _PATH_KINDS or run.method not in _VLLM_METHODS:
        return None
    if run.drafter_settings.get("use_gemma_norm"):
        return None  # it would ignore that key, and draft wrongly
    config: dict[str, Any] = {"method": _VLLM_METHODS[run.method], "model": "DRAFTER"}
    if _cuts_its_block(policy, run):
        config["num_speculative_tokens"] = run.slots
        config["num_speculative_tokens_per_batch_size"] = [[*_BATCH_SIZES, policy.drafts(run)]]
    else:
        config["num_speculative_tokens"] = policy.drafts(run)
    if run.samples_drafts:
        config["draft_sample_method"] = "probabilistic"
    return _speculative_config(config)


def _speculative_config(config: dict[str, Any]) -> str:
    return f"--speculative-config '{json.dumps(config)}'"


def _sglang(policy: Policy, run: Run) -> str | None:
    if not _needs_only_a_count(policy, run):
        return None
    drafts = policy.drafts(run)
    if run.method == "dspark":
        return f"--speculative-algorithm DSPARK --speculative-dspark-block-size {drafts}"
    if run.method == "draft_model":
        return (
            f"--speculative-algorithm STANDALONE --speculative-num-steps {drafts} "
            f"--speculative-eagle-topk 1 --speculative-num-draft-tokens {drafts + 1}"
        )
    return f"--speculative-algorithm DFLASH --speculative-dflash-block-size {drafts + 1}"


def _llama_cpp(policy: Policy, run: Run) -> str | None:
    if not _needs_only_a_count(policy, run):
        return None
    drafts = policy.drafts(run)
    if run.method != "draft_model" and drafts > trained_slots(run):
        return None  # it would lower the number to that of the trained block
    return f"--spec-draft-n-max {drafts}"


def _needs_only_a_count(policy: Policy, run: Run) -> bool:
    """Whether a server's number of drafts gives this policy. That number sizes the block itself."""
    is_drafters_path = policy.kind in _PATH_KINDS and run.method in _VLLM_METHODS
    return is_drafters_path and not _cuts_its_block(policy, run)


def _cuts_its_block(policy: Policy, run: Run) -> bool:
    """Whether a policy verifies only part of a block. A draft model just stops sooner."""
    return policy.drafts(run) < policy.slots(run) and run.method != "draft_model"


SERVERS = (
    Server("vLLM", "0.35", True, _vllm_0_35),
    Server("vLLM", "0.28", True, _vllm_0_28),
    Server("SGLang", "1.0.1", False, _sglang),
    Server("llama.cpp", None, False, _llama_cpp),
)


def servers_with(policy: Policy, run: Run) -> list[Server]:
    """The servers that can run a policy."""
    return [server for server in SERVERS if server.setting(policy, run)]


def can_be_set(policy: Policy, run: Run) -> bool:
    """Whether some setting gives a policy: a server's or, for a user's method, this program's."""
    return bool(servers_with(policy, run)) or (run.is_own_method and policy.kind in _PATH_KINDS)


def settings_by_engine(policy: Policy, run: Run) -> dict[str, str]:
    """How to set a policy in each engine that has it, in the newest version that does."""
    settings: dict[str, str] = {}
    for server in SERVERS:
        if setting := server.setting(policy, run):
            settings.setdefault(server.engine, setting)
    if policy.kind in (EARLIEST, PADDED):
        for engine, flag in _OWN_LOOKUPS.items():
            settings[engine] = f"{flag} (its lookup differs, so measure it)"
    if setting := setting_here(policy, run):
        settings[THIS_PROGRAM] = setting
    return settings


def setting_here(policy: Policy, run: Run) -> str | None:
    """The options with which this program's own engine runs a policy, if it can."""
    if policy.kind in ("block", "chain"):
        return Advice(Use("block_size", policy.slots(run) + run.block_size - run.slots))
    if policy.kind == "ngram":
        return Advice(Use("drafter", "ngram"), " ", Use("block_size", policy.drafts(run) + 1))
    if policy.kind == "verify":
        return Advice(Use("verify", policy.argument))
    if policy.kind == "no-selector":
        return Advice(Use("selector", False))
    return None


def note_on(server: Server, policy: Policy, best: Policy, run: Run) -> str | None:
    """What else to know of a server that is set to `policy`, where `best` is best on any server."""
    if best.looks_up(run) and server.engine in _OWN_LOOKUPS:
        flag = _OWN_LOOKUPS[server.engine]
        return f"Its lookup follows another rule, so measure that too: {flag}"
    is_authors_dspark = (run.method, run.drafter_settings.get("layout")) == ("dspark", "authors")
    if server.version == "0.28" and is_authors_dspark and policy.kind in _PATH_KINDS:
        return "If the drafter's config.json says DSparkDraftModel, write Qwen3DSparkModel there."
    return None


def near_relatives(policy: Policy, run: Run) -> list[str]:
    """The servers' settings that do something like a policy which none of them has."""
    if run.is_own_method:  # each of them needs a drafter that the server has
        return []
    if policy.kind == "hybrid":
        return ["llama.cpp's --spec-type with both ngram-simple and the drafter's type"]
    if policy.kind != "cutoff":
        return []
    relatives = ["llama.cpp's --spec-draft-p-min"]
    if run.method == "dspark":
        relatives.append("vLLM's enable_adaptive_verification")
    return relatives

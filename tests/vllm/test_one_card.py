"""vLLM's own cache planner, on the published pair's layers and heads with a narrow hidden size."""

import re

import pytest
import torch
from vllm.v1.worker import cpu_worker

import tracing
from tests.vllm.conftest import ON_CPU, SMALL_MACHINE
from tracing.features.selftest import checkpoints, shapes

pytestmark = pytest.mark.skipif(not ON_CPU, reason="on a GPU, selftest --full-size starts it")
# Of an H100's 79.6 GiB vLLM uses 92%. The weights take 53.7, and 7.5 are allowed for the rest.
CACHE_BYTES = 12 << 30


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """Starts vLLM, and stops it where it would allocate the cache. Gives what it said."""

    def stop(worker, plan):
        length = worker.vllm_config.model_config.max_model_len
        raise RuntimeError(f"{plan.num_blocks} blocks, {length} tokens")

    monkeypatch.setattr(cpu_worker.CPUWorker, "determine_available_memory", lambda _: CACHE_BYTES)
    monkeypatch.setattr(cpu_worker.CPUWorker, "initialize_from_config", stop)
    narrow = {"vocab_size": 512, "hidden_size": 64, "intermediate_size": 64}
    drafter = shapes.with_depth(64)[1].overridden(narrow | {"mask_token_id": 511})
    target = shapes.hybrid_config(shapes.PUBLISHED_TARGET | narrow)
    folders = checkpoints.write_configs(target, drafter, tmp_path)
    for folder in folders:
        checkpoints.write_zeros(torch.nn.Linear(1, 1), folder)  # dummy weights take its place

    def start(**arguments):
        arguments |= SMALL_MACHINE | {"load_format": "dummy"}
        models = {"target": folders[0], "drafter": folders[1], "engine_args": arguments}
        with pytest.raises(tracing.UserError) as stopped:
            tracing.record("one", **models, engine="vllm", dtype="bf16", raw=True)
        return str(stopped.value)

    return start


def test_the_defaults_fit_an_80_gb_card_and_vllms_own_do_not(planned):
    message = planned()
    match = re.search(r"(\d+) blocks, (\d+) tokens", message)
    assert match, message
    blocks, context = map(int, match.groups())
    assert 32 <= blocks < 1024  # with CUDA graphs vLLM needs a block for each of max_num_seqs
    assert context > 100_000
    assert "KV cache is needed" in planned(max_model_len=None)

"""The real vLLM. With no GPU it runs under Triton's interpreter, helped by cpu_shim.py."""

import json
import os

import numpy as np
import pytest
import torch

ON_CPU = not torch.cuda.device_count()
os.environ |= {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}
SMALL_MACHINE = {"enforce_eager": True, "kv_cache_memory_bytes": 16 << 20}
if ON_CPU:
    os.environ |= {
        "VLLM_TARGET_DEVICE": "cpu",
        "TRITON_INTERPRET": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "OMP_NUM_THREADS": "1",
    }
    SMALL_MACHINE |= {
        "compilation_config": {"custom_ops": ["none"]},
        "kernel_config": {"enable_jit_warmup": False},
        "worker_cls": "tests.vllm.cpu_shim.Worker",
    }
ARGUMENTS = SMALL_MACHINE | {
    "disable_log_stats": False,
    "max_model_len": 256,
    "max_num_seqs": 4,
    "max_num_batched_tokens": 32,  # so that a long prompt's prefill is chunked
}
LEARNED = [
    "one",
    "four",
    "three",
    "a prompt that is much longer than one chunk of the prefill can hold",
]
UNSEEN = "five"
MIN_P = {"temperature": 0.9, "min_p": 0.3}


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A tiny target, with drafters that know its answers to LEARNED by heart, so that whole blocks
    are accepted. Its end token lies inside a block of the answer to "four"."""
    import tracing  # not at the top: Triton reads its environment when it is imported
    from tests import tiny
    from tracing.cli.main import main

    root = tmp_path_factory.mktemp("vllm")
    model = tiny.target(head_dim=32)
    model.save_pretrained(root / "target")
    tiny.tokenizer().save_pretrained(root / "target")
    (root / "prompts.txt").write_text("\n".join(LEARNED * 3))
    for method, block, steps in (("dflash2", 4, 150), ("dflash", 4, 40), ("dspark", 3, 40)):
        words = f"""train --target {root}/target --prompts {root}/prompts.txt --out {root}/{method}
            --method {method} --block-size {block} --steps {steps} --learning-rate 0.02 --device cpu
            --dtype float32 --max-new-tokens 16 --set head_dim=32 --set mask_token_id=271"""
        with pytest.raises(SystemExit, match="0"):
            main(words.split())
    options = {"target": root / "target", "drafter": "none", "device": "cpu", "max_new_tokens": 10}
    answer = tracing.record("four", **options).output.token_ids
    model.generation_config.eos_token_id = [tiny.END, answer[1]]
    model.generation_config.save_pretrained(root / "target")
    tracing.free_models()
    return root


@pytest.fixture(scope="session")
def on_torch(models):
    return {
        "target": models / "target",
        "drafter": models / "dflash2",
        "dtype": "float32",
        "max_new_tokens": 10,
    }


@pytest.fixture(scope="session")
def on_vllm(on_torch):
    return on_torch | {"engine": "vllm", "engine_args": ARGUMENTS}


def engine_words(arguments):
    return [f"--engine-arg={key}={json.dumps(value)}" for key, value in arguments.items()]


def assert_p_has_min_p(trace, target):
    """Check a trace that was sampled with MIN_P against Transformers' own model and warpers."""
    import transformers as hf

    model = hf.AutoModelForCausalLM.from_pretrained(target)
    cut_off = 0
    for step in trace.steps:
        ids = torch.tensor([trace.text_ids[: step.position + 1] + step.path])
        logits = model(ids).logits[0, step.position : -1].detach() / MIN_P["temperature"]
        p = hf.MinPLogitsWarper(MIN_P["min_p"])(ids, logits).softmax(-1)
        candidates = torch.tensor(step.candidates)
        np.testing.assert_allclose(step.p, p.gather(1, candidates), atol=2e-3)
        cut_off += (logits.softmax(-1) * (p == 0)).gather(1, candidates).sum()
        assert step.final is None or step.final.p > 0
    assert cut_off > 0.05  # so that p without min-p would have failed


@pytest.fixture(scope="session")
def hybrid(tmp_path_factory):
    """A tiny target of Qwen3.8's class, wrapper and all, with its context of 262,144 tokens. The
    drafter has the published one's kind of window, and knows the answers to LEARNED in part."""
    from tests import tiny
    from tracing.cli.main import main

    root = tmp_path_factory.mktemp("hybrid")
    tiny.saved(
        tiny.target("wrapped-hybrid", head_dim=32, max_position_embeddings=2**18), root / "t"
    )
    (root / "prompts.txt").write_text("\n".join(LEARNED * 3))
    words = f"""train --target {root}/t --prompts {root}/prompts.txt --out {root}/d --block-size 4
        --steps 80 --learning-rate 0.02 --device cpu --dtype float32 --max-new-tokens 12
        --set head_dim=32 --set mask_token_id=271 --set sliding_window=8
        --set layer_types={json.dumps(["sliding_attention"] * 3, separators=(",", ":"))}"""
    with pytest.raises(SystemExit, match="0"):
        main(words.split())
    return {"target": str(root / "t"), "drafter": str(root / "d"), "max_new_tokens": 20}

"""Tiny random models of the real classes."""

import json

import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from dflash2.model.config import DrafterConfig
from dflash2.model.drafter import Drafter
from tracing.features.selftest import checkpoints

VOCAB = 272
HIDDEN = 32
LAYERS = 4
END = 257  # the id of </s>
OTHER_END = 258  # the id of <eot>
SELECTOR = {"conv_kernel_size": 2, "conv_group_size": 8, "selector_rank": 8, "selector_top_k": 16}
DSPARK = {
    "block_size": 7,
    "sample_from_anchor": True,
    "markov_rank": 8,
    "enable_confidence_head": True,
}
TEMPLATE = (
    "{% if reasoning_effort is defined %}{% if reasoning_effort == 'high' %}"
    "{{ raise_exception('Unexpected reasoning effort high') }}{% endif %}"
    "[{{ reasoning_effort }}]{% endif %}"
    "{% for m in messages %}<s>{{ m.role }}:{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>"
    "{% if enable_thinking is defined and enable_thinking %}<think>{% endif %}{% endif %}"
)
# Like an agent model's, it prints tools and arguments as JSON, and takes content in parts.
AGENT_TEMPLATE = (
    "{% if tools %}<s>tools:{{ tools | tojson }}</s>{% endif %}"
    "{% for m in messages %}<s>{{ m.role }}{% if m.name %}={{ m.name }}{% endif %}:"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{% if m.content is string %}{{ m.content }}"
    "{% else %}{% for part in m.content %}{{ part.text }}{% endfor %}{% endif %}"
    "{% for call in m.tool_calls or [] %}[{{ call.function | tojson }}]{% endfor %}"
    "{% if m.tool_call_id %}#{{ m.tool_call_id }}{% endif %}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant:"
    "{% if enable_thinking is defined and not enable_thinking %}<think></think>{% endif %}"
    "{% endif %}"
)


def tokenizer(template=TEMPLATE):
    core = checkpoints.byte_tokenizer()
    core.add_special_tokens(["<s>", "</s>", "<eot>"])
    core.add_tokens(["<think>", "</think>"])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="</s>", chat_template=template
    )


def target(kind="llama", vocab=VOCAB, seed=0, **changes):
    sizes = {
        "vocab_size": vocab,
        "hidden_size": HIDDEN,
        "intermediate_size": 48,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "max_position_embeddings": 512,
        "initializer_range": 0.25,
        "bos_token_id": None,
        "eos_token_id": None,
    } | changes
    torch.manual_seed(seed)
    return _BUILDERS[kind](sizes).eval().requires_grad_(False)


def _hybrid(sizes):
    heads = {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    heads |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
    rope = {
        "rope_type": "default",
        "rope_theta": 1e4,
        "partial_rotary_factor": 0.5,
        "mrope_section": [sizes["head_dim"] // part for part in (8, 16, 16)],
    }
    return hf.Qwen3_5TextConfig(**sizes, **heads, rope_parameters=rope)


def _wrapped_hybrid(sizes):
    vision = {
        "depth": 1,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_heads": 2,
        "out_hidden_size": HIDDEN,
    }
    config = hf.Qwen3_5Config(text_config=_hybrid(sizes).to_dict(), vision_config=vision)
    return hf.Qwen3_5ForConditionalGeneration(config)


def _muse(sizes):
    vision = {
        "num_hidden_layers": 1,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_attention_heads": 2,
    }
    text = sizes | {"sliding_window": 6}
    config = hf.MuseGlimmerConfig(
        text_config=text, vision_config=vision, out_hidden_size=64, projector_hidden_size=16
    )
    return hf.MuseGlimmerForConditionalGeneration(config)


_BUILDERS = {
    "llama": lambda sizes: hf.LlamaForCausalLM(hf.LlamaConfig(**sizes)),
    "qwen3": lambda sizes: hf.Qwen3ForCausalLM(hf.Qwen3Config(**sizes)),
    "sliding": lambda sizes: hf.Qwen3ForCausalLM(
        hf.Qwen3Config(**sizes, use_sliding_window=True, sliding_window=6, max_window_layers=1)
    ),
    "hybrid": lambda sizes: hf.Qwen3_5ForCausalLM(_hybrid(sizes)),
    "wrapped-hybrid": _wrapped_hybrid,
    "muse": _muse,
    "gpt2": lambda sizes: hf.GPT2LMHeadModel(hf.GPT2Config(**sizes)),
}


def drafter(method="dflash2", vocab=VOCAB, seed=1, **changes):
    values = {
        "method": method,
        "vocab_size": vocab,
        "hidden_size": HIDDEN,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "rope_parameters": {"rope_type": "default", "rope_theta": 10000.0},
        "layer_types": ["full_attention"] * 2,
        "target_layer_ids": [0, 2],
        "num_target_layers": LAYERS,
        "block_size": 8,
        "mask_token_id": vocab - 1,
    }
    of_method = {"dflash2": SELECTOR, "dspark": DSPARK, "dflash": {}}[method]
    torch.manual_seed(seed)
    return randomized(Drafter(DrafterConfig.checked(values | of_method | changes)))


def randomized(model):
    return checkpoints.randomized(model, 0.25)


def nearby(model, noise=0.02):
    """The same model, a little changed: it often writes what the first would."""
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight += noise * torch.randn(weight.shape, generator=generator)
    return model


def reference(model, prompt, count, **options):
    """Transformers' own greedy answer."""
    ids = torch.tensor([prompt], device=model.device)
    output = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False, **options
    )
    return output[0, len(prompt) :].tolist()


def emitted(commits):
    return [token for commit in commits for token in commit.emitted]


def saved(model, folder, tensors=None, **config):
    """A target's folder, with these tensors added and these keys of its config replaced."""
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    if tensors:
        stored = {name: x.clone() for name, x in load_file(folder / "model.safetensors").items()}
        save_file(stored | tensors, folder / "model.safetensors", {"format": "pt"})
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    return folder


def files(folder):
    """A folder as a repository for the loopback hub."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

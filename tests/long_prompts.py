"""Each way of reading a long prompt, at the published shape on the meta device."""

from contextlib import suppress
from dataclasses import dataclass

import torch
import transformers

from dflash2 import Hooks, Settings, Target, generate
from dflash2.known_text.every_position import drafted_everywhere
from dflash2.known_text.layer_readings import look_inside
from dflash2.known_text.teacher_forcing import TeacherForcing, plain_logits
from dflash2.known_text.trials import foresight, read_once
from dflash2.model.drafter import Drafter
from dflash2.proposers.dflash2 import DFlash2
from dflash2.proposers.draft_model import DraftModel
from dflash2.timing.step_costs import draft_seconds, verify_rounds
from tests.peak_memory import measured
from tracing.engines.replayer import replayed_steps
from tracing.features.selftest import shapes

ANSWER = [0] * 300  # longer than one pass gives logits for; the meter drafts zeros too
SAMPLED = Settings(temperature=1, top_k=20, max_new_tokens=len(ANSWER))
SLOTS = 7
_SMALL_MODEL = {
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "linear_num_value_heads": 16,
}


def cache_bytes(config, tokens):
    """A Qwen3.8's keys, values and recurrent states after so many tokens, by arithmetic."""
    keys_and_values = 2 * config.num_key_value_heads * config.head_dim * tokens * 2
    key_width = config.linear_num_key_heads * config.linear_key_head_dim
    value_width = config.linear_num_value_heads * config.linear_value_head_dim
    state = value_width * config.linear_key_head_dim * 4
    convolution = (2 * key_width + value_width) * config.linear_conv_kernel_dim * 2
    sizes = {"full_attention": keys_and_values, "linear_attention": state + convolution}
    return sum(sizes[kind] for kind in config.layer_types)


def context_bytes(config, tokens):
    """A block drafter's keys and values after so many tokens, by arithmetic."""
    return config.num_hidden_layers * 2 * config.num_key_value_heads * config.head_dim * tokens * 2


@dataclass
class Reading:
    """A prompt with the models that read it. Each path gives the bytes that decoding would keep."""

    target: Target
    drafter: Drafter
    prompt: list[int]

    def __post_init__(self):
        self.text = self.prompt + ANSWER
        self.proposer = DFlash2(self.drafter)
        self.target_bytes = cache_bytes(self.target.config, len(self.prompt))
        self.pair_bytes = self.target_bytes + context_bytes(self.drafter.config, len(self.prompt))
        depth = {"num_hidden_layers": max(4, self.target.config.num_hidden_layers // 2)}
        config = transformers.Qwen3_5TextConfig(**shapes.PUBLISHED_TARGET | _SMALL_MODEL | depth)
        with torch.device("meta"):
            model = transformers.Qwen3_5ForCausalLM(config)
        self.small_model = Target(model.bfloat16().eval().requires_grad_(False))

    def trace(self):
        self._until_drafted(self.proposer)
        return self.pair_bytes

    def ablate(self):
        self._until_drafted(DFlash2(self.drafter, self.drafter.config.target_layer_ids[0]))
        return self.pair_bytes

    def draft_model(self):
        proposer = DraftModel(model=self.small_model, vocabulary=self.target.config.vocab_size)
        proposer.q_along(self.text, len(self.prompt), SAMPLED)
        self._until_drafted(proposer)
        return self.target_bytes + cache_bytes(self.small_model.config, len(self.prompt))

    def check(self):
        for _ in plain_logits(self.target, self.prompt, ANSWER[:2]):
            pass
        return self.target_bytes

    def replay(self):
        start = len(self.prompt)
        for _ in replayed_steps(self.target, self.proposer, self.text, start, None, SAMPLED, True):
            pass
        return self.pair_bytes

    def whatif(self):
        ends = len(self.prompt), len(self.text) + SLOTS
        for _ in drafted_everywhere(self.target, self.proposer, self.text, *ends, [SLOTS], SAMPLED):
            pass
        return self.pair_bytes

    def inside(self):
        forcing = TeacherForcing(self.target, self.proposer, self.text, len(self.prompt), True)
        look_inside(forcing, len(self.prompt), SLOTS)
        return self.pair_bytes

    def probe(self):
        """The probe also keeps the tapped layers' neighbours, and tries having no window."""
        taps = self.drafter.config.target_layer_ids
        last = self.target.config.num_hidden_layers - 1
        layers = {min(tap + shift, last) for tap in taps for shift in (-1, 0, 1)}
        anchors = range(len(self.prompt), len(self.prompt) + 16)
        text = read_once(self.target, self.text, anchors, layers)
        no_window = self.drafter.config.overridden({"sliding_window": None})
        foresight(self.target, DFlash2(self.drafter.with_config(no_window)), text, SLOTS, None)
        return self.pair_bytes

    def timing(self):
        verify_rounds(self.target, self.prompt, [1], rounds=0)
        draft_seconds(self.target, self.proposer, self.prompt, SLOTS, selector=True)
        return self.pair_bytes

    def first_steps(self):
        """Not only the reading: a trace with its first two verifies and their rollbacks."""
        commits = generate(self.target, self.proposer, self.prompt)
        for _ in range(3):
            next(commits)
        return self.pair_bytes

    def _until_drafted(self, proposer):
        """Decode up to the first draft, when both models have read the prompt."""

        def stop(draft):
            raise _Drafted

        hooks = Hooks()
        with hooks.attach("draft", stop), suppress(_Drafted):
            list(generate(self.target, proposer, self.prompt, hooks=hooks))


class _Drafted(Exception):
    pass


PATHS = ["trace", "ablate", "draft_model", "check", "replay", "whatif", "inside", "probe", "timing"]


def kept_and_peak(pair, tokens, path):
    """The bytes that are kept of a prompt of so many tokens, and the most that a path holds."""
    reading = Reading(*pair, [0] * tokens)
    with measured() as meter:
        kept = getattr(reading, path)()
    return kept, meter.peak

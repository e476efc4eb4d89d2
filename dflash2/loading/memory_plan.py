"""Whether a target and its drafter fit, with how much context, and where their parts then go."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from dflash2.loading.footprints import Footprint
from dflash2.loading.placement import HEADROOM, TooLarge, place
from dflash2.loading.working_memory import CacheSizes, cache_sizes, pass_bytes

WANTED_CONTEXT = 8000  # tokens of prompt and answer that a plan keeps room for if it can
LEAST_CONTEXT = 1000  # models that leave room for fewer are refused


@dataclass(frozen=True)
class DrafterSizes:
    """What a drafting method adds to the memory. The defaults are those of plain decoding."""

    weights: int = 0
    cache: CacheSizes = CacheSizes(0, [], 0)  # noqa: RUF009 (frozen)
    verify_width: int = 1


@dataclass(frozen=True)
class Needs:
    """The bytes that a pair needs on its device or devices, for one length of context."""

    tokens: int
    embedding_on_cpu: bool  # and so not counted
    target: int
    drafter: int
    target_cache: int
    drafter_cache: int
    rollback: int
    one_pass: int

    @property
    def weights(self) -> int:
        return self.target + self.drafter

    @property
    def total(self) -> int:
        """All of them, and what the allocator wastes."""
        to_run = self.target_cache + self.drafter_cache + self.rollback + self.one_pass
        return int((self.weights + to_run) * HEADROOM)


@dataclass(frozen=True)
class Plan:
    """What a pair needs, and how to load its target so that this fits."""

    needs: Needs
    placement: dict[str, Any]  # the arguments of `TargetLoader.load`


@dataclass(frozen=True)
class PairSizes:
    """All that decides the memory of a target with its drafter."""

    footprint: Footprint
    config: Any  # the target's
    dtype: torch.dtype
    drafter: DrafterSizes

    def needs(self, tokens: int, embedding_on_cpu: bool = False) -> Needs:
        """What the pair needs for so many tokens, or for the target's limit if that is lower."""
        limit = getattr(self.config.get_text_config(decoder=True), "max_position_embeddings", None)
        tokens = min(tokens, limit or tokens)
        weights = self.footprint.without_embedding() if embedding_on_cpu else self.footprint
        cache = cache_sizes(self.config, self.dtype)
        return Needs(
            tokens,
            embedding_on_cpu,
            target=weights.total,
            drafter=self.drafter.weights,
            target_cache=cache.decoding_bytes(tokens),
            drafter_cache=self.drafter.cache.decoding_bytes(tokens),
            rollback=cache.rollback_bytes(self.drafter.verify_width),
            one_pass=pass_bytes(self.config, self.dtype, tokens),
        )

    def choices(self, device: torch.device) -> list[Needs]:
        """The ways to run the pair on this kind of device, the best first and the smallest last."""
        choices = [self.needs(WANTED_CONTEXT)]
        can_move_embedding = device.type == "cuda" and self.footprint.embedding is not None
        if can_move_embedding:
            choices.append(self.needs(WANTED_CONTEXT, embedding_on_cpu=True))
        return [*choices, self.needs(LEAST_CONTEXT, can_move_embedding)]

    def plan(
        self,
        device: torch.device,
        any_gpu: bool,
        device_map: Any = None,
        max_memory: Mapping[Any, Any] | None = None,
    ) -> Plan:
        """The best plan that fits in the free memory. Raises `TooLarge` if none does.

        The arguments are those of `place`.
        """
        *better, smallest = self.choices(device)
        for needs in better:
            try:
                return self._placed(needs, device, any_gpu, device_map, max_memory)
            except TooLarge:
                continue
        return self._placed(smallest, device, any_gpu, device_map, max_memory)

    def _placed(self, needs: Needs, *where: Any) -> Plan:
        target = self.footprint.with_cache(needs.target_cache + needs.rollback)
        target = replace(target, one_pass=needs.one_pass)
        beside_head = needs.drafter + needs.drafter_cache
        if not needs.embedding_on_cpu:
            return Plan(needs, place(target, beside_head, *where))
        # The embedding loads beside the head, and has left by the time that the drafter comes.
        beside_head = max(beside_head, self.footprint.total - needs.target - needs.one_pass)
        device_map = place(target.without_embedding(), beside_head, *where)["device_map"]
        if "" not in device_map:
            device_map[self.footprint.embedding] = device_map[next(iter(target.head))]
        return Plan(needs, {"device_map": device_map, "embedding_on_cpu": True})

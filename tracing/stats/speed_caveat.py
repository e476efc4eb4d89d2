"""The caveat that goes beside a speed which was not measured on a serving engine."""

from collections.abc import Iterable

_NOT_A_SERVER = (
    "These speeds were timed with the transformers engine, which is slowed by Python. They say "
    "little about a server's; measure that with `dflash2-lens bench --engine vllm`."
)


def speed_caveat(engines: Iterable[str]) -> str:
    """What to say beside a speed from these engines; empty if nothing."""
    return _NOT_A_SERVER if "transformers" in engines else ""

"""The memory that a long prompt takes: python -m benchmarks.long_prompts [TOKENS [PATH...]]

It runs the published pair on the meta device. tests/peak_memory.py says what is counted.
"""

import sys

from tests.long_prompts import PATHS, kept_and_peak
from tests.peak_memory import published_pair


def main(tokens: str = "32000", *paths: str) -> None:
    """Print a row of a Markdown table for each of these paths, or for all."""
    known = [*PATHS, "first_steps"]
    if not tokens.isdecimal() or not set(paths) <= set(known):
        sys.exit(f"Give a number of tokens, and then any of: {', '.join(known)}.")
    pair = published_pair()
    print("| Path | Kept, GB | Peak, GB | Peak over kept |\n|---|---|---|---|")
    for path in paths or known:
        kept, peak = kept_and_peak(pair, int(tokens), path)
        print(f"| {path} | {kept / 1e9:.2f} | {peak / 1e9:.2f} | {peak / kept:.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

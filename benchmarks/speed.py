"""The speed targets, each a ratio within one run: python -m benchmarks.speed [PART...]

It needs Linux, what `make test` needs, and an idle machine.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# Each part is a function of that name in the module given. A module is imported only on use,
# since `scaling` starts processes that import this file, and measures their memory.
MODULE_OF_PART = {
    "decoding": "decoding",
    "overhead": "decoding",
    "layouts": "decoding",
    "log_cost": "logs",
    "exact": "whatif",
    "help_text": "startup",
    "app": "browser",
    "idle": "browser",
    "viewer": "browser",
    "files": "lengths",
    "scaling": "lengths",
    "first_pass": "sets",
    "memory": "sets",
    "published_size": "sets",
}


def main(parts: list[str]) -> None:
    """Print the rows of these parts, or of all parts, as a Markdown table."""
    if unknown := set(parts) - MODULE_OF_PART.keys():
        sys.exit(f"There is no part {min(unknown)!r}. Choose from: {', '.join(MODULE_OF_PART)}.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DFLASH2_LENS_CACHE"] = folder
        for part in parts or MODULE_OF_PART:
            module = import_module(f"benchmarks.{MODULE_OF_PART[part]}")
            measure = getattr(module, part)
            for label, figure in measure(Path(folder)):
                print(f"| {label} | {figure} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

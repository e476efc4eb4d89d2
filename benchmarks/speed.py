"""The speed targets, each a ratio within one run: python -m benchmarks.speed [PART...]

It needs Linux, what `make test` needs, and an idle machine.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# Imported on use: `scaling` starts processes that read this file, and measures their memory.
PARTS = {
    "decoding": "decoding",
    "overhead": "decoding",
    "layouts": "decoding",
    "log_cost": "logs",
    "exact": "whatif",
    "help_text": "startup",
    "app": "browser",
    "viewer": "browser",
    "files": "lengths",
    "scaling": "lengths",
    "first_pass": "sets",
    "memory": "sets",
    "published_size": "sets",
}


def main(parts: list[str]) -> None:
    if unknown := set(parts) - PARTS.keys():
        sys.exit(f"There is no part {min(unknown)!r}. Choose from: {', '.join(PARTS)}.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DFLASH2_LENS_CACHE"] = folder
        for part in parts or PARTS:
            for row in getattr(import_module(f"benchmarks.{PARTS[part]}"), part)(Path(folder)):
                print("| {} | {} |".format(*row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

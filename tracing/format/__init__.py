"""The files that this program writes: traces and benchmark results. No torch."""

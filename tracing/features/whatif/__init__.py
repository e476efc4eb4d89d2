"""Exact what-if: running drafting policies along answers whose lattices are all known."""

"""Drafting along a text that is already written, for replays, probes, what-if and insides."""

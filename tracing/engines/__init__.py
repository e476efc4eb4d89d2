"""Engines: what answers a prompt and replays a text."""

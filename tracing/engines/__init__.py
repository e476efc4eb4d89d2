"""Engines: what runs a prompt and redrafts a text."""

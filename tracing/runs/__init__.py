"""Runs on disk: their folders, and the library of them. No torch."""

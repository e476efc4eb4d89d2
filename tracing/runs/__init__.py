"""Runs on disk: their folders, the library of them, and the tables that they reduce to."""

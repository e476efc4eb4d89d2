"""The trace and prompt files. No torch."""

"""Pure functions of traces. No torch."""

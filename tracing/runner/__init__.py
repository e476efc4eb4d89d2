"""Work that needs models."""

"""What several features compute from a set's tables."""

"""Training a drafter on the answers of its target."""

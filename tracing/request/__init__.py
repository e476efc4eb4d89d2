"""What is asked of a model: requests, the files that hold them, and their options. No torch."""

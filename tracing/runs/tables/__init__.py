"""One pass reduces each trace to rows, which every analysis reads. No torch."""

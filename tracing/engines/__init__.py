"""Running models: one interface, its two engines, and what every job that uses one needs."""

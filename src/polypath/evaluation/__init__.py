"""Judging a model: `predict` runs `methods`, `evaluate` runs `scoring` and `reporting`, and `experiment` does both."""

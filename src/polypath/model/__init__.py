"""Vectors and label -> sequence -> finding; what a saved model holds."""

"""Predictions -> numbers: scores, their intervals and differences, and what they show."""

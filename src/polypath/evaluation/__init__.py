"""Baselines, the experiment, its tables and figures."""

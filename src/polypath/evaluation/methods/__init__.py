"""Parts -> drafts, by the model, its baselines and its controls. `runner.py` runs any of them by name."""

"""Tables and report text -> parts and splits."""

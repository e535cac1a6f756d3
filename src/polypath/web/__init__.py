"""The viewer, the evidence page and the reader study."""

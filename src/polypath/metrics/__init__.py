"""Text scores and statistics."""

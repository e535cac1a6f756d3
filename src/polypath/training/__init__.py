"""The loop, its batches and checkpoint selection."""

"""The analysis of a reader study: ratings -> exclusions -> statistics -> report."""

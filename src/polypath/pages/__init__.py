"""Self-contained HTML pages: what they all share, and the reports of evaluations and reader studies."""

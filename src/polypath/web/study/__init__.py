"""The blinded reader study: sampling, the file that holds it, and its pages."""

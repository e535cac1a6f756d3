"""A case's report text -> the label and finding of each part."""

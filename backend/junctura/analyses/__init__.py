"""One module per analysis, and what they share."""

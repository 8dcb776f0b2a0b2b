"""One module or package per analysis, and what they share."""

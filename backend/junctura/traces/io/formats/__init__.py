"""One reader for each file format, listed in `registry`, and the layouts that they share."""

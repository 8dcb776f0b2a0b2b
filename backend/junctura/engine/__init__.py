"""Running an analysis, the same way for the server, the command line and Python."""

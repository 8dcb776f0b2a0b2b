"""The fault run: a server whose parts are killed while clients upload and run."""

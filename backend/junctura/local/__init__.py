"""Runs on this machine, with no server: the Python interface, and what `junctura run` calls."""

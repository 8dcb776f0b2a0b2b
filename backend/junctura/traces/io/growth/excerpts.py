"""Stored files as a reader needs them: of one size, or without the part that is already read."""

"""Database tables and immutable files."""

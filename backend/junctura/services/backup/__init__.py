"""Backups: a folder with the tables in SQLite, the files that they name, and checksums."""

"""The `junctura` command."""

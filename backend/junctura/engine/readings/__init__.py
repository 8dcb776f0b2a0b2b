"""Readings on disk: storing and loading them, and making each from the one before."""

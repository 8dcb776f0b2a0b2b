"""Flicker noise: each junction's steady segment, its spectrum, and how noise scales."""

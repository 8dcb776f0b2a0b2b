"""Figures that several analyses draw. They are built from a stored result alone."""

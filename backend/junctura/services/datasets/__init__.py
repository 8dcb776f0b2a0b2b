"""Datasets: their files, readings and live view, and the instruments that feed them."""

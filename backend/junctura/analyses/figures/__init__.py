"""Plotly figures, built as plain dicts from stored results."""

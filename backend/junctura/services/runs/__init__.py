"""Runs: submitting them, reading their results, and selecting rows on their figures."""

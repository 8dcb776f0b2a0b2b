"""How figures look, and their common parts. It knows nothing of any analysis."""

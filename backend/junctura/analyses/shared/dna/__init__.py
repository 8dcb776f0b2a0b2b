"""What the DNA analyses share: their inputs, their table, its trends, and its figures."""

"""Finding and fitting the peaks of a conductance histogram."""

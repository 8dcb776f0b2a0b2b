"""Break-junction traces: reading, histograms, fits and simulation."""

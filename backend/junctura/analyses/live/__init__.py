"""Histograms, yield and drift of a measurement that is still going on."""

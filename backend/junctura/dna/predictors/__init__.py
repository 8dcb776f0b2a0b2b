"""Trained models that give log10 G without solving: the series network, and the paper's."""

"""Trained models that give log10 G without solving.

`series` and `descriptors` are the two kinds of network, `model` calibrates and stores them,
`training` fits them to `examples`, `library` finds one for a condition, and `screening` uses it.
"""

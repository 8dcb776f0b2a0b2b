"""The conductance of DNA duplexes.

Imports run one way: `design` → `predictors` → `solver` → `model` and `sequences`, and `io` →
`sequences`.
"""

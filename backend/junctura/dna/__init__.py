"""DNA sequences: files, the ladder model, its solver, predictors and design."""

"""Groups among points, on plain arrays: methods, embeddings, and how many groups there are."""

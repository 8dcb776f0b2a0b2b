"""Clustering: the methods, the choice of the number of clusters, and the pipeline around them."""

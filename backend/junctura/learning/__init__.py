"""Statistics and machine learning on plain arrays: PCA, clustering, separation and networks.

Nothing here knows what its rows and columns measure.
"""

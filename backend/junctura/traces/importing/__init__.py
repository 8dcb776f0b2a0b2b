"""The steps from what a reader found to stored traces in G/G0."""

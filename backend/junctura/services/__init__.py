"""What a user may do with datasets, runs and accounts."""

"""Values beside a dataset's rows: attached files, runs' results, and labels."""

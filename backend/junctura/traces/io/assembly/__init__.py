"""Gathers many files into one trace set, with a row for each trace and a report on each file."""

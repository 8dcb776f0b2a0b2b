"""A finished run for people: its report, methods text, output folder, bundle and comparisons."""

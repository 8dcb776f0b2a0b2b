"""What every layer shares: refusals, progress, input files and reading reports."""

"""Principal components and networks, on plain arrays."""

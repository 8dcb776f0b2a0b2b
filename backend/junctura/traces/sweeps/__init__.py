"""I–V sweeps: finding them in a bias channel, measuring and fitting them, and a simulator."""

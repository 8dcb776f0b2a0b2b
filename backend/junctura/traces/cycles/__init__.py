"""Breaking and making traces together: their pairs, the snap-back, and a simulator."""

"""The best or worst conductors that meet a set of constraints."""

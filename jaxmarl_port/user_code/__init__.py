"""A user's own code: its names, and its fingerprints."""

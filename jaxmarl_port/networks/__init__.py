"""Flax modules that know no learner and no game."""

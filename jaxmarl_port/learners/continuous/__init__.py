"""Actors with continuous actions that learn from replay: MASAC, MADDPG and their kin."""

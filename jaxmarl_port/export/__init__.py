"""Policies and episodes, in files that need no JAX."""

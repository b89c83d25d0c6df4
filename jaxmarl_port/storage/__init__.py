"""The run folder and its formats."""

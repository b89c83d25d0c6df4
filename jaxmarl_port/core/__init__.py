"""The protocols on which methods and the runner agree."""

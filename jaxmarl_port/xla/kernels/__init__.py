"""What makes the networks fast. A kernel stands in only for a model that computes what it does."""

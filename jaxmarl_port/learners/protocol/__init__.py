"""What a trained team says, counted over test episodes."""

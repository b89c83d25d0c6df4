"""What learners and the runner agree on: options, the Learner interface and safe writing."""

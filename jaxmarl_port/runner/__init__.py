"""Seeds, devices, checkpoints, signals and progress, for any learner."""

"""Many runs as one command: a study's file, or a paper's figure."""

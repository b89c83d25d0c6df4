"""What is done with a DouDizhu policy: play at the terminal, and exchange with DouZero."""

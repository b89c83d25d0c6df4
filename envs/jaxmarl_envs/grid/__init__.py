"""The robot warehouse and foraging, in the dialect of Jumanji 1.1.2, on which Mava publishes."""

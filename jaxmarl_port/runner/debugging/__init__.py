"""`--debug`: a run that is not compiled, and can be looked into."""

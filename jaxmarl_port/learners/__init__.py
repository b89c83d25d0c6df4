"""The methods, with a folder for each family."""

"""Options: what each accepts, how those left out are resolved, sweeps, and TOML files."""

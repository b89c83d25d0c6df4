"""Statistics, tables and plots of run folders."""

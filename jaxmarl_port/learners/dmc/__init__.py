"""Deep Monte Carlo for DouDizhu, as in DouZero (Zha et al. 2021, arXiv 2106.06135)."""

"""DIAL, RIAL and the baseline without a channel (Foerster et al. 2016, arXiv 1605.06676)."""

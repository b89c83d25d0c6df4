"""The StarCraft-like battles of Rutherford et al. 2024, against their scripted enemy."""

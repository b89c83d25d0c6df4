"""IQL, VDN (Sunehag et al. 2017), QMIX (Rashid et al. 2018) and PQN (Gallici et al. 2025)."""

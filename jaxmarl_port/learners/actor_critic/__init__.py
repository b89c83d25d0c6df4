"""MAPPO and IPPO (Yu et al. 2022), A2C, HTS-RL (Liu et al. 2020), HAPPO, MAT and the channels."""

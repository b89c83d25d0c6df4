"""MAPPO (Yu et al. 2022). The same as `jaxmarl-port train mappo`.

The main job: python experiments/mappo.py --env mpe/simple_spread --steps 1e6
"""

import sys

from jaxmarl_port.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "mappo", *sys.argv[1:]]))

"""Deep Monte Carlo on DouDizhu (Zha et al. 2021). The same as `jaxmarl-port train dmc`.

The main job: python experiments/dmc_doudizhu.py --objective wp --frames 3e6 --seeds 1
"""

import sys

from jaxmarl_port.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "dmc", *sys.argv[1:]]))

"""DIAL and RIAL on the switch riddle (Foerster et al. 2016). The same as `jaxmarl-port train dial`.

The main job: python experiments/dial_switch.py --n-devices 8
"""

import sys

from jaxmarl_port.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "dial", *sys.argv[1:]]))

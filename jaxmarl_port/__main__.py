"""`python -m jaxmarl_port` is `jaxmarl-port`."""

import sys

from jaxmarl_port.cli import main

sys.exit(main())

import subprocess
import sys


def test_a_command_starts_without_the_libraries_that_are_slow_to_import():
    program = """
import sys
from jaxmarl_port.core.methods import METHODS, config_class
import jaxmarl_port.cli.train
assert len([config_class(method) for method in METHODS]) > 10
print(*{"matplotlib", "scipy.special", "scipy.stats"} & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == ""

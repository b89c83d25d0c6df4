"""The tests' own cache, and the user's, which no other test reaches."""

import os
import sys

import jax
import pytest

from tests import compiling
from tests.processes import TOY, run

CPU = "model name\t: Some CPU\ncpu MHz\t\t: 2600.1\nflags\t\t: sse avx2\n"


def test_a_subprocess_keeps_even_a_small_program_and_a_torn_one_is_dropped(tmp_path):
    folder = compiling.open_cache(tmp_path, CPU)
    program = "import jax; jax.jit(jax.numpy.sin)(1.0); jax.jit(jax.numpy.cos)(1.0)"
    own = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder)}
    run(sys.executable, "-c", program, env=own, check=True)
    (whole,), (torn,) = folder.glob("jit_sin-*"), folder.glob("jit_cos-*")
    torn.write_bytes(torn.read_bytes()[:-10])
    (folder / "empty-cache").touch()
    assert list(compiling.open_cache(tmp_path, CPU).glob("*-cache")) == [whole]


def test_another_cpu_has_another_folder_but_another_clock_has_not(tmp_path):
    def folder(cpuinfo):
        (tmp_path / "cpuinfo").write_text(cpuinfo)
        return compiling.open_cache(tmp_path, compiling.describe_cpu(tmp_path / "cpuinfo"))

    assert folder(CPU) == folder(CPU.replace("2600", "3100")) != folder(CPU.replace(" avx2", ""))


@pytest.mark.parametrize("is_cheap", [True, pytest.param(False, marks=pytest.mark.optimised)])
def test_compiling_is_cheap_unless_a_test_is_marked(is_cheap):
    assert jax.config.read("jax_disable_most_optimizations") == is_cheap
    assert os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] == str(is_cheap)


@pytest.mark.optimised
def test_a_users_programs_are_kept_in_the_users_cache(tmp_path):
    users = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    run(*TOY, "--out", tmp_path / "run", env=users | {"XDG_CACHE_HOME": str(tmp_path)}, check=True)
    assert (tmp_path / "jaxmarl_port" / "xla").is_dir()

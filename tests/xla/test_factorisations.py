import os
import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port.xla.factorisations import one_matrix_at_a_time
from jaxmarl_port.xla.platforms import VMAP_SWITCH
from tests.processes import ROOT, run
from tests.runner.test_compile_ahead import TRAIN


class Orthogonal(nn.Module):
    """Begun as JaxMARL's networks are."""

    @nn.compact
    def __call__(self, obs):
        for _ in range(2):
            obs = nn.tanh(nn.Dense(128, kernel_init=nn.initializers.orthogonal())(obs))
        return obs


def whitened(key):
    x = jax.random.normal(key, (6, 4))
    return jnp.linalg.eigh(x.T @ x)[0], jnp.linalg.svd(x)[1], jnp.linalg.inv(x.T @ x)


@pytest.mark.parametrize("draw", [lambda key: nn.initializers.orthogonal()(key, (6, 4)), whitened])
def test_agents_and_seeds_get_the_same_numbers_with_no_batch_for_lapack(draw):
    keys = jax.random.split(jax.random.key(0), (2, 3))
    plain = jax.jit(jax.vmap(jax.vmap(draw)))
    ours = jax.jit(jax.vmap(one_matrix_at_a_time(jax.vmap(draw))))
    jax.tree.map(np.testing.assert_array_equal, ours(keys), plain(keys))
    first_operands = re.findall(
        r"custom_call @lapack.*: \(tensor<(\w+)>", ours.lower(keys).as_text()
    )
    assert {operand.count("x") for operand in first_operands} == {2}


@pytest.mark.slow
@pytest.mark.optimised
@pytest.mark.parametrize("side_by_side", ["0", "1"])
def test_a_users_orthogonal_network_trains_on_two_devices(side_by_side, tmp_path):
    """In batches, jax 0.10 deadlocks on two cores."""
    command = "happo --seeds 2 --n-devices 2 --n-envs 2 --rollout 4 --steps 8 --epochs 1"
    command += " --eval-episodes 2 --final-episodes 2"
    network = ["--network", "tests.xla.test_factorisations:Orthogonal"]
    environment = os.environ | {VMAP_SWITCH: side_by_side}
    result = run(*TRAIN, *command.split(), *network, "--out", tmp_path, env=environment, cwd=ROOT)
    assert result.returncode == 0, result.stderr

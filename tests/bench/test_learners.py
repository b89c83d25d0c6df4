import pytest

from jaxmarl_port.bench.learners import training


@pytest.mark.slow
def test_mappos_count_of_operations_is_the_closed_form():
    width, agents, seen, actions = 8, 3, 18, 5
    options = {"width": width, "layers": 1, "n_envs": 4, "epochs": 2, "minibatches": 1}
    workload = training("mappo", options | {"seeds": 1, "n_devices": 1})
    assert workload.rate(0) > 0
    first_layers = 2 * agents * seen * width  # of three actors, and of one critic of all three
    heads = agents * width * actions + width
    # A pass to play and value, then in each epoch three, less the first layers' input gradient.
    least = 2 * ((first_layers + heads) * (1 + 2 * 3) - 2 * first_layers)
    # The critic also values the observations at which episodes ended.
    assert least <= workload.flop_per_unit() <= least + 2 * (first_layers / 2 + width)

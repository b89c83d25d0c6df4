import itertools

import jax
import numpy as np
import pytest

from jaxmarl_envs import InputError, check_env, make

KEY = jax.random.key(0)


def payoff(env, *plays, key=KEY):
    state, total = env.reset(key)[0], 0
    for action in plays:
        state, step = env.step(state, np.array(action), key)
        total += step.reward
    assert step.terminated
    assert len(set(total.tolist())) == 1
    return float(total[0])


@pytest.mark.parametrize("name", ["two_step", "penalty", "halves", "swap"])
def test_it_conforms(name):
    check_env(make(f"matrix/{name}"))


def test_the_payoffs():
    def table(env, *before, size=3):
        return [[payoff(env, *before, [a, b]) for b in range(size)] for a in range(size)]

    assert table(make("matrix/climbing")) == [[11, -30, 0], [-30, 7, 0], [0, 6, 5]]
    assert table(make("matrix/penalty", k=25)) == [[-25, 0, 10], [0, 2, 0], [10, 0, -25]]
    assert table(make("matrix/non_monotonic")) == [[8, -12, -12], [-12, 0, 0], [-12, 0, 0]]
    assert table(make("matrix/two_step"), [0, 1], size=2) == [[7, 7], [7, 7]]
    assert table(make("matrix/two_step"), [1, 0], size=2) == [[0, 1], [1, 8]]
    halves = make("matrix/halves")
    paying = [bits for bits in itertools.product((0, 1), repeat=4) if payoff(halves, bits)]
    assert paying == [(0, 0, 1, 1), (1, 1, 0, 0)]


def test_swap_pays_a_half_for_each_others_bit():
    env, seen = make("matrix/swap"), set()
    for key in jax.random.split(KEY, 16):
        mine, yours = env.reset(key)[1].obs.argmax(axis=-1).tolist()
        plays = [yours, mine], [1 - yours, mine], [1 - yours, 1 - mine]
        assert [payoff(env, action, key=key) for action in plays] == [1, 0.5, 0]
        seen.add((mine, yours))
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("halves", {"n_agents": 3}, "even n_agents"), ("penalty", {"k": -5}, "size of the penalty")],
)
def test_refusals(name, options, message):
    with pytest.raises(InputError, match=message):
        make(f"matrix/{name}", **options)

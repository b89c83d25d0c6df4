"""With every action tried equally, the values that each method converges to are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import make
from jaxmarl_port import IqlConfig, PqnConfig, QmixConfig, Split, VdnConfig
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.xla.trees import add_axis
from tests.learners import games

PRECISE = {"steps": 2e5, "batch_size": 256, "width": 32, "lr": 1e-2}


class Fitted:
    def __init__(self, config, **options):
        self.learner = config(**options).make_learner(Split())
        self.params = games.train(self.learner)[0].params
        self.team, self.env = self.learner.algorithm.team, self.learner.task.env

    def values(self, *actions_before):
        """Each agent's Q, [A, actions], and the mixed value of each cell, after these actions."""
        key = jax.random.key(0)
        state, step = self.env.reset(key)
        for action in actions_before:
            state, step = self.env.step(state, jnp.array(action), key)
        seen = add_axis(add_axis(observe(step, with_global_state=True)))
        q = self.team.unroll(self.params.weights, seen, (), jnp.zeros((1, 1), bool))[0][0, 0]
        pairs = jnp.stack(jnp.meshgrid(*q[:, 0], indexing="ij"), axis=-1)
        seen = jax.tree.map(lambda x: jnp.broadcast_to(x, pairs.shape[:2] + x.shape[2:]), seen)
        return q[:, 0], self.team.mix(self.params.weights, pairs, seen)[..., 0]

    def score(self):
        scores = self.learner.evaluate(self.params, jax.random.key(0), jnp.arange(1))
        return float(scores["eval_return"][0])


@pytest.mark.slow
@pytest.mark.optimised
def test_vdn_fits_the_additive_table_of_the_two_step_game_and_earns_7():
    fitted = Fitted(VdnConfig, env="matrix/two_step", **PRECISE)
    np.testing.assert_allclose(fitted.values([0, 0])[1], 7, atol=0.05)
    np.testing.assert_allclose(fitted.values([1, 0])[1], [[-1.5, 2.5], [2.5, 6.5]], atol=0.1)
    np.testing.assert_allclose(fitted.values()[1], [[6.93] * 2, [6.435] * 2], atol=0.1)
    assert fitted.score() == 7


@pytest.mark.slow
@pytest.mark.optimised
def test_qmix_fits_the_two_step_game_exactly_and_earns_8():
    fitted = Fitted(QmixConfig, env="matrix/two_step", **PRECISE)
    np.testing.assert_allclose(fitted.values([1, 0])[1], [[0, 1], [1, 8]], atol=0.05)
    np.testing.assert_allclose(fitted.values()[1], [[6.93] * 2, [7.92] * 2], atol=0.05)
    assert fitted.score() == 8


@pytest.mark.learning
@pytest.mark.parametrize(
    ("config", "options", "score"),
    [
        (IqlConfig, {}, 7),
        (VdnConfig, {}, 7),
        (QmixConfig, {}, 8),
        (PqnConfig, {"mixer": "qmix"}, 8),
    ],
)
def test_the_default_preset_earns_the_known_return(config, options, score):
    assert Fitted(config, env="matrix/two_step", **options).score() == score


@pytest.mark.learning
@pytest.mark.parametrize(("game", "score"), [("non_monotonic", 0), ("climbing", 5), ("penalty", 2)])
def test_vdn_fits_row_and_column_means_and_iql_each_of_them(game, score):
    payoffs = make(f"matrix/{game}").payoffs
    rows, columns, error = payoffs.mean(axis=1), payoffs.mean(axis=0), 0.02 * np.ptp(payoffs)
    vdn, iql = (Fitted(c, env=f"matrix/{game}", **PRECISE) for c in (VdnConfig, IqlConfig))
    additive = rows[:, None] + columns - payoffs.mean()
    np.testing.assert_allclose(vdn.values()[1], additive, atol=error)
    np.testing.assert_allclose(iql.values()[0], [rows, columns], atol=error)
    assert vdn.score() == iql.score() == score

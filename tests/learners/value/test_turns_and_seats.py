"""Players that wait for their turn, and seats that other weights play."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxmarl_envs import VmapBatch
from jaxmarl_envs.hanabi.tiny import PAYOFFS as TINY_HANABI
from jaxmarl_port import IqlConfig, PqnConfig, QmixConfig, VdnConfig, train
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.learners.value.sequences import as_sequences
from jaxmarl_port.xla.trees import add_axis, where_rows
from tests.learners import games
from tests.learners.turn_games import RELAYING, SIGNALLING, Relay, TwoMoves

KEY, slow, learning = jax.random.key(0), pytest.mark.slow, pytest.mark.learning
SMALL = {"width": 32, "layers": 1}


def score(game, config, **options):
    learner = games.make_learner(game, config, **SMALL | options)
    params = games.train(learner)[0].params
    return jax.jit(learner.evaluate)(params, KEY, jnp.arange(64))["eval_return"].mean()


@pytest.mark.parametrize("config", [IqlConfig, VdnConfig])
def test_a_waiting_player_is_worth_its_value_of_waiting_and_not_its_best_action(config):
    """Actions are worth 10 and 20, and waiting 3. A sequence is the first four turns of six."""
    options = {"n_envs": 1, "rollout": 4, "chunk": 4, "gamma": 1.0, "td_lambda": 0.0, "epsilon": 0}
    learner = games.make_learner(Relay(), config, **SMALL | options, final_epsilon=0)

    @jax.jit
    def loss(key):
        state = learner.init(key)
        weights = optax.tree.zeros_like(state.params.weights)
        weights["agent"]["head"]["q"]["bias"] += jnp.array([10, 20])
        weights["agent"]["waiting"]["bias"] += 3
        batch = learner.collect(state._replace(params=state.params._replace(weights=weights)))[1]
        return learner.algorithm.sequence_loss(weights, as_sequences(batch, 4), weights)[0]

    if config is VdnConfig:  # the team is always worth 26, so each turn's pay is the error
        errors = [1, 2, 3, 4]
    else:  # each player's pay up to its next turn or the sequence's end, and its value there
        errors = [
            [6 + 20 - 20, 5 + 20 - 3, 3 + 20 - 3, 4 + 3 - 20],
            [1 + 20 - 3, 9 + 20 - 20, 7 + 20 - 3, 4 + 20 - 3],
            [3 + 20 - 3, 2 + 20 - 3, 7 + 3 - 20, 4 + 3 - 3],
        ]
    assert loss(KEY) == pytest.approx(np.square(errors).mean())


@slow
@pytest.mark.optimised
@pytest.mark.parametrize(
    ("config", "more"),
    [pytest.param(IqlConfig, {}, marks=learning), (PqnConfig, {"mixer": "none"})],
)
def test_under_uniform_play_tiny_hanabis_moves_are_worth_their_mean_pay(config, more):
    options = {"final_epsilon": 1.0, "td_lambda": 0.0, "gamma": 0.9, "anneal_to": 0.0, "lr": 1e-2}
    game = TwoMoves(TINY_HANABI)
    learner = games.make_learner(game, config, **SMALL | options | more, steps=2e5)
    weights, batch = games.train(learner)[0].params.weights, VmapBatch(game)

    @jax.jit
    def values(keys):
        deal, first = batch.reset(keys)
        said = jnp.arange(len(keys)) % 3
        second = batch.step(deal, jnp.c_[said, said], keys)[1].outcome
        unroll, going_on = learner.algorithm.team.unroll, add_axis(first.done)
        q = [unroll(weights, add_axis(observe(x)), (), going_on)[0] for x in (first, second)]
        return deal.bits, said, q[0][0, :, 0, 0], q[1][0, :, 1, 0]

    bits, said, first, second = values(jax.random.split(KEY, 48))
    np.testing.assert_allclose(first, 0.9 * TINY_HANABI.mean(axis=(1, 3))[bits[:, 0]], atol=0.4)
    np.testing.assert_allclose(second, TINY_HANABI.mean(axis=0)[bits[:, 1], said], atol=0.4)


@slow
@pytest.mark.optimised
@pytest.mark.parametrize(
    "config",
    [QmixConfig, *(pytest.param(x, marks=learning) for x in (IqlConfig, VdnConfig, PqnConfig))],
)
def test_the_second_player_learns_to_read_the_firsts_move(config):
    assert score(TwoMoves(RELAYING), config, steps=6e4) == 2  # 1.5 without reading it


@learning
@pytest.mark.parametrize("config", [IqlConfig, VdnConfig, PqnConfig])
def test_two_players_make_up_a_code(config):
    assert score(TwoMoves(SIGNALLING), config, steps=6e4) == 1


@slow
def test_a_team_learns_on_the_host(tmp_path):
    pytest.importorskip("pettingzoo")
    game = {"env": "pettingzoo/tests.envs.host.odd_turns", "sides": "0,0,0", "workers": 1}
    options = {"steps": 8000, "reward_scale": 0.1, "final_episodes": 2, "eval_episodes": 2}
    config = VdnConfig(**game | SMALL | options, team_reward=True, n_devices=1, out=tmp_path)
    # Each of eight turns at best names 2, which pays the players 2, 4 and 6.
    assert train(config, quiet=True).summary["final"]["eval_return"] == [32]


@learning
@pytest.mark.parametrize("seed", range(3))
def test_iql_learns_tic_tac_toe_by_self_play(seed, tmp_path):
    pytest.importorskip("pettingzoo")
    options = {"steps": 1e5, "final_episodes": 1000, "seed": seed, "n_devices": 1, "out": tmp_path}
    run = train(IqlConfig(env="pettingzoo/classic.tictactoe", **options), quiet=True)
    assert run.summary["final"]["win_rate"][0] >= 0.8  # random play wins 0.436


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (IqlConfig, {}),
        pytest.param(VdnConfig, {"gru_layers": 1}, marks=slow),
        pytest.param(QmixConfig, {}, marks=slow),
        pytest.param(PqnConfig, {}, marks=slow),
    ],
)
def test_a_frozen_seats_rows_do_not_change_the_update(config, options):
    options = options | {"width": 4, "layers": 1, "n_envs": 4, "rollout": 8, "partner": "random"}
    options |= {} if config is PqnConfig else {"learning_starts": 0}
    learner = games.make_learner(games.Walk(), config, **options)
    state, played = jax.jit(lambda key: learner.collect(learner.init(key)))(KEY)
    batch = jax.jit(learner.league.seats.for_learning)(played)
    frozen, learn = batch.observation.frozen, jax.jit(learner.algorithm.learn)

    def update(seats):
        def change(tree):
            other = {"b": lambda x: ~x, "i": lambda x: (x + 1) % 3, "f": lambda x: x + 7}
            return jax.tree.map(lambda x: where_rows(seats, other[x.dtype.kind](x), x), tree)

        def shown(seen):
            return seen._replace(obs=change(seen.obs), action_mask=change(seen.action_mask))

        changed = batch._replace(
            observation=shown(batch.observation),
            next_observation=shown(batch.next_observation),
            carry=change(batch.carry),
            extras=change(batch.extras),
            reward=batch.reward if learner.config.needs_team_reward else change(batch.reward),
        )
        after, metrics = learn(state.algorithm_state, changed, KEY)
        return after.params, metrics

    unchanged = update(jnp.zeros_like(frozen))
    chex.assert_trees_all_equal(update(frozen), unchanged)
    assert update(~frozen)[1]["loss"] != unchanged[1]["loss"]

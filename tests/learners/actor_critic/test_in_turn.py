"""HAPPO and MAT, and the critic that has a state for each agent."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import HappoConfig, InputError, MappoConfig, MatConfig, Split, train
from jaxmarl_port.learners.actor_critic.happo import HAPPO
from jaxmarl_port.learners.actor_critic.team import as_inputs
from jaxmarl_port.networks.actor_critic import Memory
from tests.learners import games

slow = pytest.mark.slow
SMALL = {"n_envs": 8, "rollout": 6, "width": 8, "layers": 1, "lr": 0.02, "steps": 96}


def score(config, env, **options):
    learner = config(env=env, **options).make_learner(Split())
    params = games.train(learner)[0].params
    scores = jax.jit(learner.evaluate)(params, jax.random.key(1), jnp.arange(2000))
    return float(scores["eval_return"].mean())


@slow
@pytest.mark.parametrize("options", [{}, {"gru_layers": 1, "chunk": 3}])
def test_happo_with_its_factor_held_at_1_is_unshared_mappo(options, monkeypatch):
    happo = games.make_learner(games.Walk(), HappoConfig, **SMALL | options)
    mappo = games.make_learner(games.Walk(), share_params=False, **SMALL | options)
    ours, theirs = (jax.jit(learner.init)(jax.random.key(0)) for learner in (happo, mappo))

    def for_each_agent(params):
        """Critics that start alike stay alike, as they learn the same returns."""
        return jax.tree.map(lambda x, like: jnp.broadcast_to(x, like.shape), params, theirs.params)

    def after_two_updates(learner, state):
        update = jax.jit(lambda state: learner.update(state))
        return update(update(state)[0])

    expected, metrics = after_two_updates(
        mappo, theirs._replace(params=for_each_agent(ours.params))
    )
    whole = for_each_agent(after_two_updates(happo, ours)[0].params)
    monkeypatch.setattr(HAPPO, "ratio", lambda *_: 1.0)
    held, held_metrics = after_two_updates(happo, ours)

    def gap(params):
        gaps = jax.tree.map(lambda a, b: abs(a - b).max(), params, expected.params)
        return max(jax.tree.leaves(gaps))

    assert gap(for_each_agent(held.params)) < 1e-4
    assert gap(whole) > 1e-3
    assert 0 < held_metrics.pop("gradient_norm") < metrics.pop("gradient_norm")  # of one actor
    chex.assert_trees_all_close(held_metrics, metrics, atol=1e-4)


def test_happos_factor_is_the_product_of_the_updated_agents_ratios_in_a_random_order(monkeypatch):
    learner = games.make_learner(games.Walk(), HappoConfig, **SMALL, epochs=2, minibatches=1)
    algorithm, seen, minimize = learner.algorithm, [], HAPPO.minimize

    def spy(self, loss, update, start, sequences, key):
        agent = sequences.inputs.obs[0, 0, 0, 1]
        jax.debug.callback(lambda *x: seen.append(x), agent, sequences.advantage, ordered=True)
        return minimize(self, loss, update, start, sequences, key)

    monkeypatch.setattr(HAPPO, "minimize", spy)
    state, rollout = jax.jit(learner.collect)(jax.jit(learner.init)(jax.random.key(0)))
    before, batch = jax.jit(algorithm.prepare)(state.algorithm_state, rollout)
    update, unroll, orders = jax.jit(algorithm.update_epochs), jax.jit(algorithm.team.unroll), set()
    for seed in range(6):
        seen.clear()
        after = jax.block_until_ready(update(before, batch, jax.random.key(seed)))[0]
        policy = unroll(after.params, batch.inputs, batch.memory, batch.done, batch.action).policy
        ratio = np.where(
            batch.policy_mask, np.exp(policy.log_prob(batch.action) - batch.log_prob), 1
        )
        order = [int(agent) for agent, _ in seen[:3]]
        for turn, agent in enumerate(order):
            expected = ratio[..., order[:turn]].prod(axis=-1) * batch.advantage[..., agent]
            np.testing.assert_allclose(seen[turn][1][..., 0], expected, rtol=1e-4, atol=1e-6)
        orders.add(tuple(order))
    assert len(orders) > 2
    assert all(sorted(order) == [0, 1, 2] for order in orders)
    assert not batch.policy_mask.all()


@slow
def test_happo_solves_halves():
    assert score(HappoConfig, "matrix/halves", greedy=False) > 0.95


@pytest.mark.learning
def test_agents_that_share_weights_need_their_number_or_mats_decoder_for_halves():
    alike = {"agent_id": False, "greedy": False}
    assert score(MappoConfig, "matrix/halves", **alike) < 0.125 + 0.025
    assert score(MappoConfig, "matrix/halves", greedy=False) > 0.95
    assert score(MatConfig, "matrix/halves", **alike, width=16) > 0.9


@pytest.mark.learning
def test_mat_solves_swap_where_mappo_cannot_pass_a_half():
    assert score(MatConfig, "matrix/swap") > 0.95
    assert score(MappoConfig, "matrix/swap") < 0.5 + 0.03


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (games.Walk(), {"blocks": 2, "heads": 2}),
        pytest.param(games.Quiz("entities", "box"), {"agent_id": False}, marks=slow),
        pytest.param(
            games.Quiz("mixed", "multi_discrete"), {"standardize_inputs": True}, marks=slow
        ),
        pytest.param(games.Quiz(action="multi_binary"), {}, marks=slow),
    ],
)
def test_mats_two_passes_agree_and_an_agent_sees_only_the_actions_before_it(game, options):
    learner = games.make_learner(game, MatConfig, **SMALL | options)
    state, generator = jax.jit(learner.init)(jax.random.key(0)), np.random.default_rng(0)
    params = jax.tree.map(lambda x: x + 0.3 * generator.normal(size=x.shape), state.params)
    batch = jax.jit(learner.collect)(state._replace(params=params))[1]

    @jax.jit
    def policy(action):
        inputs, team = as_inputs(batch.observation), learner.algorithm.team
        return team.unroll(params, inputs, Memory((), ()), batch.done, action).policy

    action = batch.extras.action
    np.testing.assert_allclose(policy(action).log_prob(action), batch.extras.log_prob, atol=1e-4)
    changed = policy(action.at[:, :, -2].set(action[:, :, -2] == 0))
    moved = (
        abs(changed[0] - policy(action)[0]).swapaxes(0, 2).reshape(game.n_agents, -1).max(axis=1)
    )
    assert (moved[:-1] == 0).all()
    assert moved[-1] > 1e-4


@pytest.mark.parametrize("observation", ["vector", pytest.param("mixed", marks=slow)])
def test_an_agents_critic_reads_its_observation_and_the_state(observation):
    options = SMALL | {"critic": "agent", "agent_id": False}
    learner = games.make_learner(games.Quiz(observation), **options)
    state, batch = jax.jit(learner.collect)(jax.jit(learner.init)(jax.random.key(0)))
    inputs = as_inputs(batch.observation)

    @jax.jit
    def values(inputs):
        arguments = inputs, Memory((), ()), batch.done, batch.extras.action
        return learner.algorithm.team.unroll(state.params, *arguments).values["critic_value"][0]

    def moved(**changes):
        return (values(inputs._replace(**changes)) != values(inputs)).any(axis=(0, 1)).tolist()

    assert moved(global_state=1 - inputs.global_state) == [True, True]
    assert moved(obs=jax.tree.map(lambda x: x.at[:, :, 0].set(0), inputs.obs)) == [True, False]


@pytest.mark.parametrize("observation", ["vector", pytest.param("mixed", marks=slow)])
def test_death_masking_gives_the_dead_one_value_and_leaves_the_living_theirs(observation):
    game, options = games.Quiz(observation), SMALL | {"critic": "agent", "agent_id": False}
    plain, masked = (games.make_learner(game, **options, death_masking=x) for x in (False, True))
    state, batch = jax.jit(plain.collect)(jax.jit(plain.init)(jax.random.key(0)))
    alive = np.random.default_rng(0).random(batch.observation.alive.shape) < 0.5
    inputs = as_inputs(batch.observation)._replace(alive=alive)

    def values(learner):
        arguments = state.params, inputs, Memory((), ()), batch.done, batch.extras.action
        return jax.jit(learner.algorithm.team.unroll)(*arguments).values["critic_value"][0]

    before, after = values(plain), values(masked)
    np.testing.assert_allclose(after[alive], before[alive], atol=1e-6)
    assert np.ptp(after[~alive]) < 1e-6 < np.ptp(before[~alive])


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (HappoConfig, {"env": "tests.learners.games:Quiz"}, "happo needs one reward"),
        (MappoConfig, {"death_masking": True}, "--death-masking needs --critic agent"),
        (
            MappoConfig,
            {"env": "hanabi/small", "critic": "agent", "death_masking": True},
            "a waiting player",
        ),
        (MatConfig, {"heads": 3}, "--heads 3 does not divide --width 64"),
        (MatConfig, {"gru_layers": 1}, "no option gru_layers"),
        (HappoConfig, {"share_params": True}, "no option share_params"),
    ],
)
def test_refusals(config, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(config(**options, out=tmp_path / "run"), quiet=True)

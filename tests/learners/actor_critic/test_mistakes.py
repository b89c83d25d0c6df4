"""The mistakes that other implementations have made, on one rollout in which every size differs."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import rl
from jaxmarl_port.learners.actor_critic.team import as_inputs
from jaxmarl_port.networks.actor_critic import Memory
from tests.learners.games import Walk, make_learner

SIZES = {"n_envs": 10, "rollout": 12, "chunk": 6, "width": 7, "layers": 1, "minibatches": 5}
OPTIONS = SIZES | {
    "gru_layers": 2,
    "gamma": 0.9,
    "gae_lambda": 0.9,
    "gain": 1,
    "mask_dead": "all",
    "value_clip": 0.2,
}
close = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module")
def run():
    """The second rollout, which starts in the middle of episodes, with memories."""
    learner = make_learner(Walk(), **OPTIONS)
    ppo, collect = learner.algorithm, jax.jit(learner.collect)
    prepare, start = jax.jit(ppo.prepare), jax.jit(learner.init)(jax.random.key(0))
    played, first = collect(start)
    state, _ = prepare(start.algorithm_state, first)
    _, rollout = collect(played._replace(update=played.update + 1))
    return SimpleNamespace(
        ppo=ppo,
        state=state,
        first=jax.device_get(first),
        rollout=jax.device_get(rollout),
        sequences=jax.device_get(prepare(state, rollout)[1]),
        prepare=prepare,
        unroll=partial(jax.jit(ppo.team.unroll), state.params),
        gradient=partial(jax.jit(jax.grad(ppo.loss, has_aux=True)), state.params),
    )


def minibatches():
    return np.asarray(rl.minibatch_indices(jax.random.key(0), 10, 2, epochs=2, minibatches=5))


def unroll(run, batch):
    return run.unroll(batch.inputs, batch.memory, batch.done, batch.action)


def test_the_rollout_has_staggered_endings_of_both_kinds(run):
    done, terminated = run.rollout.done, run.rollout.terminated
    assert (done.any(axis=1) & ~done.all(axis=1)).sum() > 6
    assert 0 < terminated.sum() < done.sum()
    assert np.abs(run.rollout.carry[1][0]).max() > 0


def test_actor_and_critic_read_the_same_game_and_no_sequence_spans_two_agents(run):
    chosen = minibatches()[0]
    obs, state, *_ = jax.tree.map(lambda x: x[:, chosen], run.sequences.inputs)
    np.testing.assert_array_equal(obs[..., ::2], np.broadcast_to(state, (6, 4, 3, 2)))
    assert (obs[..., 1] == np.arange(3)).all()
    ended = run.sequences.done[:-1, chosen, None]
    np.testing.assert_array_equal(obs[1:, ..., 2], np.where(ended, 0, obs[:-1, ..., 2] + 1))


def test_each_epoch_deals_every_sequence_once_and_afresh(run):
    first, second = minibatches().reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(20))
    assert first.tolist() != second.tolist()


def test_the_first_ratio_is_one_and_chunks_repeat_the_values(run):
    outputs = unroll(run, run.sequences)
    close(outputs.policy.log_prob(run.sequences.action), run.sequences.log_prob)
    close(outputs.values["critic_value"].of_action, run.sequences.old_values["critic_value"])
    assert (run.sequences.action[..., 2, 0] != 3).all()


def test_the_critic_remembers_from_one_rollout_to_the_next(run):
    both = jax.tree.map(lambda *parts: np.concatenate(parts), run.first, run.rollout)
    blank = jax.tree.map(lambda x: x[None], run.ppo.team.blank_memory(10))
    whole = (
        run.unroll(as_inputs(both.observation), blank, both.done, both.extras.action)
        .values["critic_value"]
        .of_action
    )
    close(rl.chunk(whole[12:], 6), run.sequences.old_values["critic_value"])


def test_changing_an_episode_leaves_the_next_unchanged(run):
    batch = run.sequences
    is_first = np.cumsum(batch.done, axis=0) - batch.done == 0
    obs, state = (x + is_first[..., None, None] for x in batch.inputs[:2])
    changed = batch._replace(
        inputs=batch.inputs._replace(obs=obs, global_state=state),
        memory=jax.tree.map(lambda hidden: hidden + 0.5, batch.memory),
    )
    for before, after in zip(
        *(
            (o.policy.log_probs, o.values["critic_value"].expected)
            for o in (unroll(run, batch), unroll(run, changed))
        ),
        strict=True,
    ):
        np.testing.assert_array_equal(before[~is_first], after[~is_first])
        assert not np.allclose(before[is_first], after[is_first])


def test_a_time_limit_bootstraps_from_the_last_observation_with_the_episodes_memory(run):
    rollout, hidden = run.rollout, run.state.games
    values = jax.jit(run.ppo.values)(run.state, rollout, rollout.terminated)
    # The same steps as one sequence, in which the final observations come next and nothing resets.
    memory = Memory(tuple(h[:1] for h in rollout.carry), tuple(h[None] for h in hidden))
    checked = 0
    for time in np.flatnonzero((rollout.done & ~rollout.terminated)[:-1].any(axis=1)):
        seen = jax.tree.map(
            lambda now, then, t=time: np.concatenate([now[: t + 1], then[t:], then])[:24],
            jax.tree.map(lambda x: np.concatenate([x, x]), as_inputs(rollout.observation)),
            jax.tree.map(lambda x: np.concatenate([x, x]), as_inputs(rollout.next_observation)),
        )
        done = np.concatenate([rollout.done[:time], np.zeros((24 - time, 10), bool)])
        action = np.concatenate([rollout.extras.action] * 2)
        value = run.unroll(seen, memory, done, action).values["critic_value"].expected[time + 1]
        goes_on = ~rollout.terminated[time]
        close(values.next[time][goes_on], value[goes_on])
        checked += 1
    assert checked > 2


def test_dead_agents_count_in_no_loss_and_no_statistic(run):
    batch, dead = run.sequences, ~run.sequences.policy_mask
    assert dead.any()
    close([batch.advantage[~dead].mean(), batch.advantage[~dead].std()], [0, 1])
    spoilt = batch._replace(
        advantage=batch.advantage + 1e6 * dead,
        log_prob=batch.log_prob - 1e3 * dead,
        targets={"critic_value": batch.targets["critic_value"] + 1e6 * dead},
    )
    jax.tree.map(np.testing.assert_array_equal, run.gradient(batch), run.gradient(spoilt))


def test_empty_masks_and_a_dead_team_give_finite_gradients(run):
    batch = run.sequences
    seen = batch.inputs._replace(action_mask=np.zeros_like(batch.inputs.action_mask))
    stuck = batch._replace(inputs=seen, action=np.zeros_like(batch.action))
    gradient, metrics = run.gradient(stuck)
    assert metrics["entropy"] == 0
    assert all(np.isfinite(x).all() for x in jax.tree.leaves((gradient, metrics)))

    nobody = np.zeros_like(batch.policy_mask)
    everything = run.gradient(batch._replace(policy_mask=nobody, value_mask=nobody))
    assert not any(np.any(x) for x in jax.tree.leaves(everything))


def test_scaling_rewards_and_statistics_leaves_the_advantages_unchanged(run):
    units = run.state.normalizers["critic_value"]
    assert units.variance > 0.01  # above its floor
    larger = units._replace(mean=1e3 * units.mean, variance=1e6 * units.variance)
    state = run.state._replace(normalizers={"critic_value": larger})
    _, scaled = run.prepare(state, run.rollout._replace(reward=1e3 * run.rollout.reward))
    close(scaled.advantage, run.sequences.advantage, atol=1e-4)
    close(scaled.targets["critic_value"], run.sequences.targets["critic_value"], atol=1e-4)


def test_the_ratio_is_against_the_weights_that_acted(run):
    extras = run.rollout.extras
    halved = extras._replace(log_prob=extras.log_prob - np.float32(np.log(2)))
    older = run.rollout._replace(extras=halved)
    _, metrics = run.gradient(run.prepare(run.state, older)[1])
    close(metrics["approx_kl"], 1 - jnp.log(2))
    close(metrics["clip_fraction"], 1)

"""The mistakes that other implementations have made, on one rollout in which every size differs."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import Split
from jaxmarl_port.learners.actor_critic.loss import actor_critic_loss
from jaxmarl_port.learners.actor_critic.minibatches import cut, deal
from jaxmarl_port.learners.actor_critic.returns import appraise
from jaxmarl_port.networks.actor_critic import Memory
from tests.learners.actor_critic.games import Walk, make_learner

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
def run(quick_compiling):
    """The second rollout, which starts in the middle of episodes, with memories."""
    learner = make_learner(Walk(), **OPTIONS)
    team, collect, prepare = learner.team, jax.jit(learner.collect), jax.jit(learner.prepare)
    state = jax.jit(learner.init)(jax.random.key(0))
    playing, first = collect(state.params, state.games.playing, jax.random.key(1))
    state, _ = prepare(state, first)
    _, rollout = collect(state.params, playing, jax.random.key(2))
    loss = partial(
        actor_critic_loss, team=team, settings=learner.settings, averager=learner.averager
    )
    return SimpleNamespace(
        learner=learner,
        state=state,
        first=jax.device_get(first),
        rollout=jax.device_get(rollout),
        sequences=jax.device_get(prepare(state, rollout)[1]),
        prepare=prepare,
        unroll=partial(jax.jit(team.unroll), state.params),
        gradient=partial(jax.jit(jax.grad(loss, has_aux=True)), state.params),
    )


def unroll(run, batch):
    return run.unroll(batch.seen, batch.memory, batch.done, batch.action)


def test_the_rollout_has_staggered_endings_of_both_kinds(run):
    done, terminated = run.rollout.done, run.rollout.terminated
    assert (done.any(axis=1) & ~done.all(axis=1)).sum() > 6
    assert 0 < terminated.sum() < done.sum()
    assert np.abs(run.rollout.hidden[1][0]).max() > 0


def test_actor_and_critic_read_the_same_game_and_no_sequence_spans_two_agents(run):
    chosen = deal(run.learner.settings, Split(), jax.random.key(0))[0]
    obs, state, _ = jax.tree.map(lambda x: x[:, chosen], run.sequences.seen)
    np.testing.assert_array_equal(obs[..., ::2], np.broadcast_to(state, (6, 4, 3, 2)))
    assert (obs[..., 1] == np.arange(3)).all()
    ended = run.sequences.done[:-1, chosen, None]
    np.testing.assert_array_equal(obs[1:, ..., 2], np.where(ended, 0, obs[:-1, ..., 2] + 1))


def test_each_epoch_deals_every_sequence_once_and_afresh(run):
    first, second = np.asarray(deal(run.learner.settings, Split(), jax.random.key(0))).reshape(
        2, -1
    )
    assert sorted(first) == sorted(second) == list(range(20))
    assert first.tolist() != second.tolist()


def test_the_first_ratio_is_one_and_chunks_repeat_the_values(run):
    outputs = unroll(run, run.sequences)
    close(outputs.policy.log_prob(run.sequences.action), run.sequences.log_prob)
    close(outputs.values["critic_value"].taken, run.sequences.taken["critic_value"])
    assert (run.sequences.action[..., 2, 0] != 3).all()


def test_the_critic_remembers_from_one_rollout_to_the_next(run):
    both = jax.tree.map(lambda *parts: np.concatenate(parts), run.first, run.rollout)
    blank = jax.tree.map(lambda x: x[None], run.learner.team.blank_memory(10))
    whole = run.unroll(both.seen, blank, both.done, both.action).values["critic_value"].taken
    close(cut(whole[12:], 6), run.sequences.taken["critic_value"])


def test_changing_an_episode_leaves_the_next_unchanged(run):
    batch = run.sequences
    is_first = np.cumsum(batch.done, axis=0) - batch.done == 0
    obs, state = (x + is_first[..., None, None] for x in batch.seen[:2])
    changed = batch._replace(
        seen=batch.seen._replace(obs=obs, global_state=state),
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
    rollout, team = run.rollout, run.learner.team
    hidden = run.state.games.critic_hidden
    appraisal = jax.jit(partial(appraise, team))(
        run.state.params, rollout, hidden, rollout.terminated
    )
    # The same steps as one sequence, in which the final observations come next and nothing resets.
    memory = Memory(tuple(h[:1] for h in rollout.hidden), tuple(h[None] for h in hidden))
    checked = 0
    for time in np.flatnonzero((rollout.done & ~rollout.terminated)[:-1].any(axis=1)):
        seen = jax.tree.map(
            lambda now, then, t=time: np.concatenate([now[: t + 1], then[t:], then])[:24],
            jax.tree.map(lambda x: np.concatenate([x, x]), rollout.seen),
            jax.tree.map(lambda x: np.concatenate([x, x]), rollout.outcome),
        )
        done = np.concatenate([rollout.done[:time], np.zeros((24 - time, 10), bool)])
        action = np.concatenate([rollout.action] * 2)
        value = run.unroll(seen, memory, done, action).values["critic_value"].expected[time + 1]
        goes_on = ~rollout.terminated[time]
        close(appraisal.next_value[time][goes_on], value[goes_on])
        checked += 1
    assert checked > 2


def test_dead_agents_count_in_no_loss_and_no_statistic(run):
    batch, dead = run.sequences, ~run.sequences.acted
    assert dead.any()
    close([batch.advantage[~dead].mean(), batch.advantage[~dead].std()], [0, 1])
    spoilt = batch._replace(
        advantage=batch.advantage + 1e6 * dead,
        log_prob=batch.log_prob - 1e3 * dead,
        target={"critic_value": batch.target["critic_value"] + 1e6 * dead},
    )
    jax.tree.map(np.testing.assert_array_equal, run.gradient(batch), run.gradient(spoilt))


def test_empty_masks_and_a_dead_team_give_finite_gradients(run):
    batch = run.sequences
    seen = batch.seen._replace(action_mask=np.zeros_like(batch.seen.action_mask))
    stuck = batch._replace(seen=seen, action=np.zeros_like(batch.action))
    gradient, metrics = run.gradient(stuck)
    assert metrics["entropy"] == 0
    assert all(np.isfinite(x).all() for x in jax.tree.leaves((gradient, metrics)))

    nobody = np.zeros_like(batch.acted)
    everything = run.gradient(batch._replace(acted=nobody, valued=nobody))
    assert not any(np.any(x) for x in jax.tree.leaves(everything))


def test_scaling_rewards_and_statistics_leaves_the_advantages_unchanged(run):
    units = run.state.normalizers["critic_value"]
    assert units.variance > 0.01  # above its floor
    larger = units._replace(mean=1e3 * units.mean, variance=1e6 * units.variance)
    state = run.state._replace(normalizers={"critic_value": larger})
    _, scaled = run.prepare(state, run.rollout._replace(reward=1e3 * run.rollout.reward))
    close(scaled.advantage, run.sequences.advantage, atol=1e-4)
    close(scaled.target["critic_value"], run.sequences.target["critic_value"], atol=1e-4)


def test_the_ratio_is_against_the_weights_that_acted(run):
    older = run.rollout._replace(log_prob=run.rollout.log_prob - np.float32(np.log(2)))
    _, metrics = run.gradient(run.prepare(run.state, older)[1])
    close(metrics["approx_kl"], 1 - jnp.log(2))
    close(metrics["clip_fraction"], 1)

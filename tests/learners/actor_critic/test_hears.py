"""Where a game says who hears whom, nothing else reaches an agent."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import CommNetConfig, Ic3NetConfig, InputError, MatConfig, Split, TarMacConfig
from jaxmarl_port.acting.policy import DevicePolicy
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.acting.seats import OWN, PARTNER, Cast, Players, Seats
from jaxmarl_port.networks.actor_critic import Inputs
from jaxmarl_port.xla.trees import add_axis
from tests.learners import games
from tests.learners.actor_critic.test_channels import ACROSS, SMALL, WITHIN, A, B, T, at_random

slow = pytest.mark.slow
TEAMS = [
    (CommNetConfig, WITHIN),
    pytest.param(TarMacConfig, WITHIN, marks=slow),
    pytest.param(Ic3NetConfig, ACROSS, marks=slow),
    pytest.param(MatConfig, {}, marks=slow),
]


@dataclass(frozen=True)
class Whispers(games.Walk):
    """Who hears whom changes with the episode and the step."""

    def hears(self, state):
        return whispers(state.tag, state.time)


def whispers(tag, time):
    bits = jnp.int32(tag * 2**16)[..., None] >> jnp.int32(time)[..., None] + jnp.arange(A * A)
    return (bits % 2 == 1).reshape(*jnp.shape(tag), A, A)


@dataclass(frozen=True)
class Secret(games.Quiz):
    """Both must give the first agent's bit. The second can only guess, unless it `can_hear`."""

    can_hear: bool = False

    def hears(self, state):
        return jnp.array([[False, True], [self.can_hear, False]])

    def _mark(self, action, answer):
        return jnp.full(2, action[1] == 2 * answer[0]), jnp.zeros(2, bool)


@pytest.mark.parametrize(("config", "options"), TEAMS)
def test_a_policy_depends_on_those_alone_whom_the_agent_hears(config, options):
    made = games.config_on(Whispers(), config, **SMALL | options)
    team = made.make_algorithm(made.task.spec, Split()).team
    params = at_random(jax.eval_shape(team.init, jax.random.key(0)))
    obs, everyone = at_random(np.zeros((T, B, A, 3))), np.ones((T, B, A), bool)
    action = np.ones((T, B, A, 1 + (config is Ic3NetConfig)), np.int32)

    @jax.jit
    def policies(obs, action, hears):
        inputs = Inputs(obs, jnp.zeros((T, B, 1, 2)), jnp.ones((T, B, A, 4), bool), everyone, hears)
        memory = add_axis(team.blank_memory(B))
        policy = team.unroll(params, inputs, memory, ~everyone[..., 0], action).policy
        return getattr(policy, "policy", policy).log_probs

    for listener, speaker in np.argwhere(~np.eye(A, dtype=bool)):
        hears = np.zeros((T, B, A, A), bool)
        hears[:, 0, listener, speaker] = True  # in the other game, all are deaf
        usual = policies(obs, action, hears)
        for source in range(A):
            other_obs, other_action = obs.copy(), action.copy()
            other_obs[:, :, source] += 1
            other_action[:, :, source, 0] = 2
            is_moved = (policies(other_obs, other_action, hears) != usual).any(axis=(0, 3, 4))
            expected = hears[0, :, :, source] | (np.arange(A) == source)
            np.testing.assert_array_equal(is_moved, expected)


@slow
@pytest.mark.parametrize(("config", "options"), [(Ic3NetConfig, ACROSS), (MatConfig, {})])
def test_learning_replays_what_was_heard_in_play(config, options):
    learner = games.make_learner(Whispers(), config, **SMALL | options, n_envs=8, rollout=6)
    params = at_random(learner.state_shapes.params)

    @jax.jit
    def replay():
        after, batch = learner.collect(learner.init(jax.random.key(0))._replace(params=params))
        sequences = learner.algorithm.prepare(after.algorithm_state, batch)[1]
        return batch, learner.algorithm.loss(params, sequences)[1]

    batch, metrics = replay()
    assert batch.done[:-1].any()
    for seen in (batch.observation, batch.next_observation):
        tag, _, time = np.moveaxis(seen.obs[:, :, 0], -1, 0)
        np.testing.assert_array_equal(seen.hears, whispers(tag, time))
    assert metrics["approx_kl"] < 1e-9


@pytest.mark.parametrize(
    ("config", "can_hear", "options", "expected"),
    [
        pytest.param(CommNetConfig, False, {}, 0.5, marks=slow),
        pytest.param(CommNetConfig, False, {"channel": "broadcast"}, 1, marks=pytest.mark.learning),
        *(
            pytest.param(config, can_hear, {}, 0.5 + can_hear / 2, marks=pytest.mark.learning)
            for config in (CommNetConfig, Ic3NetConfig, TarMacConfig, MatConfig)
            for can_hear in (False, True)
        ),
    ],
)
def test_a_deaf_agent_can_only_guess(config, can_hear, options, expected):
    sizes = {"width": 16, "layers": 1, "n_envs": 64, "rollout": 4, "steps": 4e4}
    learner = games.make_learner(Secret(can_hear=can_hear), config, **sizes, **options)
    policy = learner.policy(games.train(learner)[0].params)
    scores = jax.jit(policy.play)(jax.random.key(1), jnp.arange(4000)).scores
    mean_prize = 0.5
    assert scores["eval_return"].mean() - mean_prize == pytest.approx(expected, abs=0.05)


class Echo:
    """An `Actor` whose agents play 1 if it was told who hears whom."""

    def __init__(self, obeys_hears):
        self.obeys_hears = obeys_hears

    def initial_carry(self, n_envs):
        return ()

    def act(self, params, carry, observation, keys, *, greedy):
        return carry, jnp.full((len(keys), 2), int(observation.hears is not None)), ()


def test_a_policy_in_ones_own_loop_asks_for_hears():
    env = Secret()
    state, step = env.reset(jax.random.key(0))
    policy = DevicePolicy(env, None, Echo(obeys_hears=True), True)
    with pytest.raises(InputError, match=r"give hears=env\.hears\(state\)"):
        policy.act((), step)
    assert policy.act((), step, hears=env.hears(state))[1].tolist() == [1, 1]


def test_each_side_of_a_match_keeps_its_own_channel():
    env = Secret()
    state, step = env.reset(jax.random.key(0))
    theirs = {PARTNER: [Players(Echo(obeys_hears=True), 1, (), greedy=True)]}
    team = Seats(Echo(obeys_hears=False), env.action_space, (0, 0), [[OWN, PARTNER]], theirs)
    seen = add_axis(observe(step)._replace(hears=env.hears(state)))
    assert team.obeys_hears
    carry, keys = team.initial_carry(1), jax.random.key(0)[None]
    assert team.act(Cast(None), carry, seen, keys, greedy=True)[1].tolist() == [[0, 1]]


@pytest.mark.parametrize("config", [CommNetConfig, Ic3NetConfig, TarMacConfig, MatConfig])
def test_the_channel_is_limited_where_the_game_says_who_hears(config):
    assert [config(env=env).channel for env in ("switch", "levers")] == ["limited", "broadcast"]
    with pytest.raises(InputError, match="levers does not say who hears whom"):
        config(env="levers", channel="limited").require_ready()

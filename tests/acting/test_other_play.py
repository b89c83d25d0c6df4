"""Other-play's objective on the matching levers, what learns it, and what it refuses."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from gymnasium.spaces import Box, MultiDiscrete

from jaxmarl_envs import InputError, Symmetry, VmapBatch, check_env, make, registry
from jaxmarl_envs.matrix import MatchingLevers
from jaxmarl_envs.other_play import OtherPlay, check_symmetries
from jaxmarl_port import IppoConfig, MappoConfig, Split, train
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.match.players import MatchOptions
from jaxmarl_port.match.summary import run_match

LEVERS, ODD = "matrix/matching_levers", 9


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def test_the_levers_pay_what_the_two_symmetries_make_of_the_pulls():
    env, count = OtherPlay(make(LEVERS)), 20_000
    check_env(env)
    pulls = np.random.default_rng(0).integers(10, size=(count, 2))

    @jax.jit
    @jax.vmap
    def play(key, action):
        state, _ = env.reset(key)
        return state.symmetries.actions, env.step(state, action, key)[1].reward[0]

    orders, rewards = map(np.asarray, play(keys(count), pulls))
    first, second = np.take_along_axis(orders, pulls[..., None], axis=2)[..., 0].T
    assert (rewards == np.float32(np.where(first == ODD, 0.9, 1) * (first == second))).all()
    assert (orders[:, :, ODD] == ODD).all()
    # Any two of the other names mean any two levers equally often, so they match in 1 of 9.
    for mine, yours in (0, 0), (8, 3):
        meanings = np.bincount(9 * orders[:, 0, mine] + orders[:, 1, yours], minlength=81)
        assert scipy.stats.chisquare(meanings).pvalue > 1e-3
    assert rewards.mean() == pytest.approx(0.099, abs=0.007)


@pytest.mark.slow
def test_without_noise_the_gradient_finds_the_odd_lever_only_from_above_1_in_9_1():
    sizes = {"n_envs": 2**15, "steps": 60 * 2**15, "lr": 0.05, "anneal_to": 1.0, "entropy": 0}
    learner = IppoConfig(env=LEVERS, other_play=True, gain=1e-6, **sizes).make_learner(Split())

    def final_return(odd_chance):
        state = learner.init(jax.random.key(0))
        logits = jnp.log(jnp.append(jnp.full(9, (1 - odd_chance) / 9), odd_chance))
        head = jax.tree.map(lambda x: logits if x.ndim == 1 else x, state.params["policy"])
        state = state._replace(params=state.params | {"policy": head})
        return jax.lax.scan(lambda x, _: learner.update(x), state, length=60)[1]["train_return"][-1]

    below, above = map(jax.jit(final_return), (0.1, 0.125))
    assert (below, above) == pytest.approx((1 / 9, 0.9), abs=0.01)


@pytest.mark.slow
def test_by_default_strangers_agree_only_after_other_play(tmp_path):
    def plays(name, **options):
        config = MappoConfig(env=LEVERS, seeds=6, n_devices=1, out=tmp_path / name, **options)
        table = run_match([train(config, quiet=True).folder], MatchOptions(episodes=2))
        return table["self_play"], table["cross_play"]

    alone, with_strangers = plays("plain")
    assert alone > 0.95
    assert with_strangers < 0.35
    assert plays("other", other_play=True) == pytest.approx((0.9, 0.9))


class Signposts(MatchingLevers):
    """Lasts three plays, in each of which the agents see which levers are legal."""

    max_steps = 3

    def __init__(self):
        super().__init__()
        self.observation_space = Box(0, 1, (2, 5))

    def _observe(self, state, reward):
        legal = jnp.stack([jnp.arange(10) % 3 == state.time % 3] * 2)
        step = super()._observe(state, reward)
        return step._replace(obs=jnp.float32(legal).reshape(2, 2, 5), action_mask=legal)

    def hears(self, state):
        return jnp.full((2, 2), state.time == 1)

    def last_shaping(self, state):
        return jnp.full(2, 100.0 * state.time)

    def draw_symmetry(self, key):
        order = jax.random.permutation(key, 10)
        return Symmetry(order.reshape(2, 5), order)


def test_each_agent_keeps_its_own_symmetry_for_an_episode_and_no_longer():
    batch = VmapBatch(OtherPlay(Signposts()))
    state, first = batch.reset(keys(4))
    orders, shown = [state.symmetries.actions], [first]
    for time in range(1, 4):
        state, step = jax.jit(batch.step)(state, shown[-1].action_mask.argmax(-1), keys(4, time))
        orders.append(state.symmetries.actions)
        shown.append(step.upcoming)
    for time, (order, step) in enumerate(zip(orders, shown, strict=True)):
        assert (step.action_mask == (order % 3 == time % 3)).all()
        assert (step.obs.reshape(4, 2, 10) == step.action_mask).all()
        assert (order[:, 0] != order[:, 1]).any(axis=-1).all()
        assert (order == orders[0]).all(axis=-1).tolist() == [[time < 3] * 2] * 4


def test_training_still_reads_the_games_shaping_and_who_hears(monkeypatch):
    monkeypatch.setitem(registry._FACTORIES, "signposts", Signposts)
    config = config_class("ic3net")(env="signposts", other_play=True, n_envs=4, rollout=3)
    learner = config.make_learner(Split())
    batch = jax.jit(lambda key: learner.collect(learner.init(key))[1])(jax.random.key(0))
    assert (batch.reward // 100 == np.array([1, 2, 3])[:, None, None]).all()
    assert batch.observation.hears.any(axis=(1, 2, 3)).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"draw_symmetry": lambda _, key: (0, 1)}, "must return a jaxmarl_envs.Symmetry"),
        ({"draw_symmetry": lambda _, key: np.random.default_rng(key)}, "failed under jax.jit"),
        ({"draw_symmetry": lambda _, key: Symmetry(jnp.arange(2), jnp.arange(10))}, "as obs"),
        ({"draw_symmetry": lambda _, key: Symmetry(jnp.arange(1), jnp.arange(10) % 9)}, "as acti"),
        ({"draw_symmetry": lambda _, key: Symmetry(jnp.arange(1), jnp.arange(10.0))}, "as acti"),
        ({"action_space": MultiDiscrete([10, 10])}, "needs Discrete actions"),
    ],
)
def test_a_symmetry_must_be_a_reordering(members, message):
    game = type("Broken", (MatchingLevers,), members)()
    vars(game).update({k: x for k, x in members.items() if not callable(x)})
    with pytest.raises(InputError, match=message):
        check_symmetries(game)


def test_training_refuses_a_game_without_sound_symmetries(monkeypatch, tmp_path):
    broken = type("Broken", (MatchingLevers,), {"draw_symmetry": lambda _, key: 0})
    monkeypatch.setitem(registry._FACTORIES, "broken", broken)
    for env, message in ("matrix/swap", "declares its symmetries"), ("broken", "must return"):
        with pytest.raises(InputError, match=message):
            train(MappoConfig(env=env, other_play=True, out=tmp_path / "run"), quiet=True)
    assert not (tmp_path / "run").exists()


def test_a_run_says_when_its_network_is_already_blind_to_colours():
    def is_said(**options):
        remarks = IppoConfig(other_play=True, **options).resolved.remarks
        return any("--other-play" in remark for remark in remarks)

    assert is_said(env="hanabi")
    assert not is_said(env="hanabi", encoder="mlp")
    assert not is_said(env="hanabi/small")

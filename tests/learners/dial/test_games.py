"""DIAL on games other than the riddle."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError, register
from jaxmarl_envs.digits import Digits
from jaxmarl_port import DialConfig
from jaxmarl_port.learners.dial.loss import episode_loss
from jaxmarl_port.learners.dial.rollout import draw_exploration, play
from tests.idx import write_digits
from tests.learners.dial.teams import keys, random_state, small


class OneAway(Digits):
    """The second agent is absent, and is shown `mirage` in place of its digit."""

    def __init__(self, mirage=0):
        super().__init__()
        self.mirage = mirage

    def _observe(self, state, reward):
        step = super()._observe(state, reward)
        obs = step.obs.at[1].set(jax.nn.one_hot(self.mirage, 10))
        return step._replace(obs=obs, alive=jnp.array([True, False]), reward=0 * reward)


def test_an_absent_agent_neither_sends_nor_counts():
    register("dial-one-away", OneAway)

    def learn(mirage):
        learner = small(env="dial-one-away", env_options=f"mirage={mirage}", batch_norm=False)
        state = random_state(learner)
        exploration = draw_exploration(learner.team, keys(8, seed=1), update=0)
        arguments = state.target_weights, learner.team, keys(8), exploration, 0
        gradient = jax.grad(lambda weights: episode_loss(weights, *arguments), has_aux=True)
        return jax.jit(gradient)(state.params.weights)

    (gradient, played), (other_gradient, other) = learn(0), learn(7)
    assert played.message.any(axis=(0, 1, 3)).tolist() == [True, False]
    assert not np.allclose(played.output.q[:, :, 1], other.output.q[:, :, 1])
    chex.assert_trees_all_close(gradient, other_gradient, rtol=1e-5)


def test_it_trains_on_some_images_and_is_tested_on_others(tmp_path):
    learner = small(env="mnist/colour_digit", env_options=f"data={write_digits(tmp_path)}")
    team, params = learner.team, random_state(learner).params

    @jax.jit
    def shown():
        training, used = play(team, params.weights, keys(8), draw_exploration(team, keys(8), 0))
        return training.obs, play(team, params.weights, keys(8), statistics=used)[0].obs

    training, test = shown()
    assert training.max() <= 10 < 100 < test.max(axis=-1).min()


@pytest.mark.parametrize(
    ("env", "channel", "encoder"),
    [
        ("switch", "limited", "linear"),
        ("mnist/multi_step", "broadcast", "mlp"),
        ("mpe/simple_speaker_listener", "broadcast", "linear"),
    ],
)
def test_the_defaults_suit_the_game(env, channel, encoder):
    config = DialConfig(env=env)
    assert (config.channel, config.encoder) == (channel, encoder)


def test_a_copy_for_a_baseline_drops_the_presets_penalty():
    assert dataclasses.replace(DialConfig(env="digits"), algo="rial").logit_penalty is None


def test_sizes_may_be_flags_or_env_options():
    as_options = DialConfig(preset="fast", env_options="n_agents=4")
    assert as_options.as_json() == DialConfig(preset="fast", n_agents=4).as_json()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_agents": 3, "env_options": "n_agents=4"}, "disagree"),
        ({"env": "mpe/simple_spread", "channel": "limited"}, "does not say who hears whom"),
        ({"env": "mpe/simple_spread", "env_options": "continuous_actions=true"}, "Discrete"),
        ({"env": "gymnasium/CartPole-v1"}, "runs outside it"),
        ({"encoder": "mlp"}, "--encoder mlp cannot read"),
        ({"env": "levers"}, "has one step"),
        ({"algo": "rial", "logit_penalty": 0.1}, "--logit-penalty has no use with --algo rial"),
    ],
)
def test_what_it_cannot_do_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        small(**options)


def test_the_paper_preset_has_the_values_of_the_authors_code():
    """From iassael/learning-to-communicate: train.lua, its three run scripts and its models."""
    common = {"batch_size": 32, "epsilon": 0.05, "gamma": 1, "target_every": 100, "lr": 5e-4}
    common |= {"momentum": 0, "rms_decay": 0.99, "width": 128, "layers": 2, "output_norm": False}
    for game, own in [
        ({"n_agents": 3}, {"updates": 5000, "noise": 2, "max_steps": 6}),
        ({"n_agents": 4}, {"updates": 50_000, "noise": 2, "max_steps": 10}),
        ({"env": "mnist/colour_digit"}, {"updates": 20_000, "noise": 2}),
        ({"env": "mnist/multi_step"}, {"updates": 50_000, "noise": 0.5}),
        ({"env": "digits"}, {"updates": 50_000, "noise": 0.5}),
    ]:
        assert (common | own).items() <= DialConfig(preset="paper", **game).as_json().items()

"""PPO with a memory that is no GRU."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import PPO, CommNetConfig, InputError, MappoConfig, Split, evaluate, train
from jaxmarl_port.learners.actor_critic.talking import TalkingPPO
from jaxmarl_port.networks.recurrence import GRUCell
from tests.learners.games import Walk, config_on


class LstmPPO(PPO):
    cell = nn.LSTMCell


@dataclass(frozen=True, kw_only=True)
class LstmConfig(MappoConfig):
    """PPO with an LSTM."""

    method = "lstm"

    gru_layers: int = 1

    def make_algorithm(self, spec, split):
        return LstmPPO(self, spec, split)


def test_an_lstm_learns_what_needs_memory_and_is_stored(tmp_path):
    options = {"width": 16, "layers": 1, "n_envs": 32, "rollout": 6, "epochs": 2, "minibatches": 1}
    options |= {"lr": 1e-2, "gamma": 1, "entropy": 0.1, "critic": "local", "shared_trunk": True}
    quiz = {"env": "tests.learners.games:Quiz", "env_options": "delay=2"}
    tests = {"eval_episodes": 256, "final_episodes": 256, "n_devices": 1}
    run = train(
        LstmConfig(steps=100 * 32 * 6, out=tmp_path, **quiz, **options, **tests), quiet=True
    )
    # The answer pays 1 and the prize 0.5 on average, so a team that forgets gets 1.
    assert run.summary["final"]["eval_return"][0] > 1.4
    assert evaluate(run.folder)["final"] == run.summary["final"]


class Clock(nn.Module):
    """A state of three ranks and two types, none of which starts at zero."""

    width: int

    def initialize_carry(self, key, input_shape):
        rows = input_shape[:-1]
        return {
            "age": jnp.full(rows, 7),
            "past": jax.random.normal(key, (*rows, 2, self.width)),
            "said": jnp.ones((*rows, self.width)),
        }

    @nn.compact
    def __call__(self, state, x):
        said = nn.Dense(self.width)(x) * state["past"].sum(axis=-2) + state["age"][..., None]
        past = jnp.stack([state["past"][..., 1, :], jnp.tanh(said)], axis=-2)
        return {"age": state["age"] + 1, "past": past, "said": said}, said + state["said"]


def learner_with(cell, base=MappoConfig, algorithm=PPO, **options):
    class Config(base):
        def make_algorithm(self, spec, split):
            return type("WithCell", (algorithm,), {"cell": cell})(self, spec, split)

    return config_on(Walk(), Config, **{"gru_layers": 1} | options).make_learner(Split())


@pytest.mark.parametrize(
    "options",
    [
        {"share_params": False, "chunk": 3},
        pytest.param({"base": CommNetConfig, "algorithm": TalkingPPO}, marks=pytest.mark.slow),
    ],
    ids=["apart", "talking"],
)
def test_any_state_starts_afresh_in_acting_in_learning_and_in_the_critic(options):
    sizes = {"n_envs": 8, "rollout": 6, "width": 4, "layers": 1, "epochs": 1, "minibatches": 1}
    learner = learner_with(Clock, gain=1, init="xavier", **sizes, **options)
    state, metrics = jax.jit(learner.update)(jax.jit(learner.init)(jax.random.key(0)))
    time = state.games.rollout.state.time
    assert 0 == time.min() < time.max()
    np.testing.assert_array_equal(state.games.rollout.carry[0]["age"][:, 0], 7 + time)
    np.testing.assert_array_equal(state.games.algorithm[0]["age"][:, 0], 7 + time)
    assert metrics["approx_kl"] < 1e-9


def test_a_subclass_of_the_gru_starts_from_the_same_weights():
    def program(cell):
        return jax.jit(learner_with(cell, init="xavier").init).lower(jax.random.key(0)).as_text()

    assert program(type("Mine", (GRUCell,), {})) == program(None)


class NoOutput(nn.LSTMCell):
    def __call__(self, state, x):
        return state


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (nn.LSTMCell, {"gru_layers": 0}, "no use with --gru-layers 0"),
        (nn.LSTMCell(8), {}, "made from a width"),
        (nn.Dense, {}, "failed with AttributeError.*initialize_carry"),
        (NoOutput, {}, r"turned .*float32\[5, \d+\]"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused(cell, options, message):
    with pytest.raises(InputError, match=message):
        learner_with(cell, **options)

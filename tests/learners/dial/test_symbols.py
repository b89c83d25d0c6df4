"""Messages of symbols."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

from jaxmarl_port import DialConfig, InputError
from jaxmarl_port.learners.dial.channel import Alphabet
from jaxmarl_port.learners.dial.loss import episode_loss
from jaxmarl_port.learners.dial.rollout import draw_exploration, play
from tests.learners.dial.teams import keys, random_state, small

TWO_OF_THREE = Alphabet(vocabulary=3, length=2, is_one_choice=False)


def test_noise_draws_each_symbol_by_the_softmax_of_its_own_logits():
    logits = np.array([[0.0, 1, 2], [1, -1, 0]])
    noise = TWO_OF_THREE.draw_noise(jax.random.key(0), (40_000,))
    cold, warm = (
        TWO_OF_THREE.regularise(jnp.tile(logits.ravel(), (40_000, 1)), noise, temperature)
        for temperature in (0.01, 2.0)
    )
    np.testing.assert_allclose(cold.mean(axis=0), softmax(logits, axis=-1).ravel(), atol=0.01)
    expected = softmax((logits + np.reshape(noise, (-1, 2, 3))) / 2, axis=-1)
    np.testing.assert_allclose(warm, expected.reshape(-1, 6), atol=1e-6)


@pytest.mark.parametrize("is_one_choice", [False, True])
@pytest.mark.parametrize("vocabulary", [None, 3])
def test_messages_are_numbered_in_the_order_of_their_symbols(vocabulary, is_one_choice):
    alphabet = Alphabet(vocabulary, 2, is_one_choice)
    words = list(map(list, itertools.product(range(vocabulary or 2), repeat=2)))
    messages = alphabet.from_number(jnp.arange(len(words)))
    assert alphabet.to_symbols(messages).tolist() == words
    assert alphabet.to_number(messages).tolist() == list(range(len(words)))
    assert not alphabet.from_number(jnp.array(-1)).any()


def test_training_passes_a_gradient_and_a_test_sends_whole_symbols():
    learner = small(env="referential", vocabulary=3, logit_penalty=None, noise=1)
    team, state = learner.team, random_state(learner)

    @jax.jit
    def run(weights):
        drawn = draw_exploration(team, keys(8, seed=1), update=0)
        arguments = state.target_weights, team, keys(8), drawn, 0
        gradient, training = jax.grad(episode_loss, has_aux=True)(weights, *arguments)
        statistics = play(team, weights, keys(8), drawn)[1]
        return gradient, training, play(team, weights, keys(8), statistics=statistics)[0]

    gradient, training, test = jax.device_get(run(state.params.weights))
    assert gradient["message"]["kernel"].any()
    assert ((training.message > 0) & (training.message < 1)).any()
    best = test.output.message.reshape(-1, 3).argmax(axis=-1)
    np.testing.assert_array_equal(test.message.reshape(-1, 3), np.eye(3)[best])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (None, 1, False)),
        ({"vocabulary": 4}, (4, 1, False)),
        ({"vocabulary": 4, "message_length": 3, "algo": "rial"}, (4, 3, True)),
        ({"vocabulary": 4, "preset": "fast", "n_agents": 4}, (4, 1, False)),
        ({"env": "referential"}, (10, 2, False)),
        ({"env": "referential", "env_options": "attributes=3,values=2"}, (4, 3, False)),
        ({"env": "referential", "message_bits": 5}, (None, 5, False)),
        ({"env": "referential", "algo": "nocomm"}, (None, 0, False)),
    ],
)
def test_the_flags_and_the_game_choose_the_alphabet(options, expected):
    assert DialConfig(**options).alphabet == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocabulary": 1}, "at least 2"),
        ({"message_length": 2}, "--message-length is for messages of symbols. Add --vocabulary"),
        ({"temperature": 2}, "--temperature is for messages of symbols"),
        ({"vocabulary": 3, "temperature": None}, "--vocabulary needs --temperature"),
        ({"vocabulary": 3, "message_bits": 2}, "--message-bits has no use with --vocabulary"),
        ({"vocabulary": 3, "listening_loss": 1}, "--listening-loss has no use with --vocabulary"),
        ({"vocabulary": 3, "algo": "nocomm"}, "--vocabulary has no use with --algo nocomm"),
        ({"vocabulary": 50, "message_length": 3, "algo": "rial"}, "at most 65,536 messages"),
    ],
)
def test_options_that_cannot_go_together_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        small(**options)


def test_teams_with_other_alphabets_of_one_size_cannot_meet():
    with pytest.raises(InputError, match="different kinds of message"):
        DialConfig(vocabulary=4).make_pairing(DialConfig(message_bits=4))

"""Games whose goal is only in their text."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, Text

from jaxmarl_envs import InputError, Pool, make
from jaxmarl_envs.host.adapters.observations import WORD_SIZE, encode
from jaxmarl_envs.host.notes import say_once

DOORS = "gymnasium/minigrid:MiniGrid-GoToDoor-5x5-v0"


class Orders(gymnasium.Env):
    """Pays for the action that its text names, after `delay` steps of no orders."""

    observation_space = Dict(order=Text(20), place=Discrete(1))
    action_space = Discrete(3)

    def __init__(self, delay=0):
        self.delay = delay

    def reset(self, seed, options=None):
        self.wanted, self.left = seed % 3, self.delay
        return self.show(), {}

    def step(self, action):
        self.left -= 1
        is_over = self.left < 0
        return self.show(), float(is_over and action == self.wanted), is_over, False, {}

    def show(self):
        colour = ("red", "green", "blue")[self.wanted]
        return {"order": "wait" if self.left > 0 else f"take the {colour} key", "place": 0}


@pytest.fixture(autouse=True)
def orders():
    say_once.cache_clear()
    gymnasium.register("Orders-v0", Orders)
    yield "gymnasium/Orders-v0"
    del gymnasium.registry["Orders-v0"]


def test_missions_differ_where_their_words_do():
    with Pool(make(DOORS), 16) as pool:
        ours = pool.reset(np.arange(16)).obs["mission"].reshape(16, 8, WORD_SIZE)
    game = gymnasium.make(DOORS.partition("/")[2])
    theirs = np.array([game.reset(seed=seed)[0]["mission"].split() for seed in range(16)])
    assert len(set(theirs[:, 3])) > 3
    np.testing.assert_array_equal(
        (ours == ours[:, None]).all(-1)[..., :5], theirs == theirs[:, None]
    )
    assert not ours[:, 5:].any()


def test_a_words_numbers_are_the_first_bits_of_its_sha256():
    bits = [1 if bit == "1" else -1 for bit in f"{0xBA7816BF:032b}"]  # the standard's own example
    assert encode("abc", 2).tolist() == bits + [0] * WORD_SIZE


def test_a_text_that_is_too_long_wraps_around():
    np.testing.assert_array_equal(encode("go to b", 2), encode("go to", 2) + encode("b", 2))


def test_text_that_varies_after_the_start_is_read(orders):
    assert make(orders, delay=3).observation_space["order"].shape == (8 * WORD_SIZE,)


@pytest.mark.parametrize("options", [{"delay": 9}, {"text_words": 0}])
def test_text_that_varies_unread_is_named(orders, options, caplog):
    with Pool(make(orders, **options), 1) as pool:
        pool.reset([0])
        for _ in range(10):
            pool.step([[0]], [1])
    assert caplog.text.count("these agents do not read it") == 1


@pytest.mark.parametrize(
    ("name", "words", "message"),
    [("gymnasium/CartPole-v1", 4, "shows no text"), (DOORS, -1, "text_words must be")],
)
def test_mistakes_are_explained(name, words, message):
    with pytest.raises(InputError, match=message):
        make(name, text_words=words)

"""Episodes of Hanabi in which piles are completed, lives lost and the deck used up."""

from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_envs import make
from jaxmarl_envs.hanabi import cards


def game_of(size, knowledge="bits"):
    if size == "small":
        return make("hanabi/small", knowledge=knowledge)
    return make("hanabi", players=size, knowledge=knowledge)


def scripted_action(env, table, mask, key, sloppiness, is_timid):
    """It peeks at its own cards, and so completes piles. At times it moves at random."""
    rules, hand = env.rules, table.hands[table.mover]
    noise_key, slip_key = jax.random.split(key)
    can_go = jnp.where(hand & (table.played | table.deck[0]) != 0, 2, 0) + (
        hand & table.played != 0
    )
    can_play = jnp.where(hand & cards.playable(table.played) != 0, 9, -9)
    liking = jnp.concatenate([can_go, can_play, jnp.full(rules.n_actions - 2 * len(hand), 2.5)])
    liking = jnp.where(jax.random.uniform(slip_key) < sloppiness, 0, liking)
    is_play = np.arange(rules.n_actions) // len(hand) == 1
    liking += jax.random.uniform(noise_key, liking.shape) - 99 * (is_timid & is_play)
    return jnp.where(mask, liking, -jnp.inf).argmax(axis=-1)


class Episodes(NamedTuple):
    tables: Any  # [E, T + 1, ...]
    steps: Any  # [E, T + 1, ...]
    actions: np.ndarray  # [E, T, A]
    top_cards: np.ndarray  # [E, T]

    @property
    def lengths(self):
        return self.steps.terminated.argmax(axis=1)

    def deck(self, episode):
        """The kinds in the order in which they came, and then any that did not."""
        was_drawn = np.diff(np.bitwise_count(self.tables.deck[episode]).sum(axis=1, dtype=int)) < 0
        came = [*self.tables.hands[episode, 0].ravel(), *self.top_cards[episode, was_drawn]]
        left = [kind for x in self.tables.deck[episode, -1] for kind in range(25) if x >> kind & 1]
        return [int(card).bit_length() - 1 for card in came] + left


@cache
def played(size, episodes, knowledge="bits"):
    """Some at random, some without a play, and the rest by the script, with more or fewer slips."""
    env = game_of(size, knowledge)

    def play(key, *habits):
        def turn(now, keys):
            table, step = now
            action = scripted_action(env, table, step.action_mask, keys[0], *habits)
            return env.step(table, action, keys[1]), (*now, action, env.rules.draw(table, keys[1]))

        keys = jax.random.split(jax.random.fold_in(key, 1), (env.max_steps + 1, 2))
        tables, steps, actions, top_cards = jax.lax.scan(turn, env.reset(key), keys)[1]
        return Episodes(tables, steps, actions[:-1], top_cards[:-1])

    sloppiness = np.resize([1, 0, 0, 0.05, 0.2, 1], episodes)
    keys = jax.random.split(jax.random.key(0), episodes)
    return jax.device_get(jax.jit(jax.vmap(play))(keys, sloppiness, np.arange(episodes) % 6 == 5))

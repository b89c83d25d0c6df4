"""Hanabi as a game of turns, in full and in its small form."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import Symmetry, TimeStep, freeze_finished
from jaxmarl_envs.errors import read_size, spelled
from jaxmarl_envs.hanabi.observation import observation_size, observe, recolouring
from jaxmarl_envs.hanabi.picture import draw_table
from jaxmarl_envs.hanabi.rules import SMALL, Rules, Table

WAIT = 0  # the one legal action of a player whose turn it is not
_KNOWLEDGE = ("bits", "beliefs")


class _Fireworks:
    """Players build a pile of each colour from 1 to 5. Each sees every hand but its own.

    Observations and actions are OpenSpiel's, and with `knowledge` of "beliefs" the observations
    are jaxmarl's. The global state is the mover's observation, and then its own cards.
    An illegal move counts as playing the oldest card.
    """

    family = "hanabi"
    version = 1
    cooperative = takes_turns = True
    return_convention = "the score, which is 0 once the last life is lost"
    score_names = ("out_of_lives", "perfect")
    frame_seconds = 1.0

    def __init__(self, rules: Rules, knowledge: str) -> None:
        self.rules, self.n_agents, self.max_steps = rules, rules.players, rules.most_turns
        self._has_beliefs = spelled("kind of knowledge", knowledge, _KNOWLEDGE) == "beliefs"
        dtype = np.float32 if self._has_beliefs else np.uint8
        self.observation_space = Box(0, 1, (observation_size(rules),), dtype)
        self.action_space: Discrete = Discrete(rules.n_actions)
        self.score_scales: dict[str, dict[str, Any]] = {
            "eval_return": {"low": 0, "high": rules.kinds},
            "out_of_lives": {"better": "lower", "low": 0, "high": 1},
            "perfect": {"better": "higher", "low": 0, "high": 1},
        }

    def reset(self, key: Array) -> tuple[Table, TimeStep]:
        return self.start(self.rules.deal(key))

    def start(self, hands: Array) -> tuple[Table, TimeStep]:
        """As `reset`, with these cards, [A, H]. A card is `1 << 5 * colour + rank`, each from 0."""
        table = self.rules.start(hands)
        return table, self._show(table, jnp.zeros(self.n_agents, jnp.float32))

    def step(self, state: Table, action: Array, key: Array) -> tuple[Table, TimeStep]:
        """`action` is [A]. Only the mover's counts."""
        return self.play(state, action, self.rules.draw(state, key))

    def play(self, state: Table, action: Array, top_card: Array) -> tuple[Table, TimeStep]:
        """As `step`, with this card on top of the deck, or 0 if that is empty."""
        rules, chosen = self.rules, action[state.mover]
        is_legal = (rules.legal(state) & (np.arange(rules.n_actions) == chosen)).any()
        after = rules.move(state, jnp.where(is_legal, chosen, rules.hand_size), top_card)
        reward = jnp.full(self.n_agents, rules.score(after) - rules.score(state), jnp.float32)
        state, reward = freeze_finished(rules.is_over(state), state, after, reward)
        return state, self._show(state, reward)

    def scores(self, state: Table) -> dict[str, Array]:
        return {
            "out_of_lives": jnp.float32(state.lives == 0),
            "perfect": jnp.float32(state.played == self.rules.all_kinds),
        }

    def hears(self, state: Table) -> Array:
        """Nobody hears anybody. A team that pooled its views would know its own cards."""
        return jnp.zeros((self.n_agents, self.n_agents), bool)

    def draw_symmetry(self, key: Array) -> Symmetry:
        """Any order of the colours."""
        return recolouring(self.rules, jax.random.permutation(key, self.rules.colours))

    def render(self, state: Table) -> np.ndarray:
        return draw_table(self.rules, jax.device_get(state))

    def _show(self, table: Table, reward: Array) -> TimeStep:
        rules, is_over = self.rules, self.rules.is_over(table)
        obs, global_state = observe(rules, table, self._has_beliefs)
        moves = (np.arange(rules.players) == table.mover) & ~is_over
        waits = np.arange(rules.n_actions) == WAIT
        return TimeStep(
            obs=obs,
            global_state=global_state,
            action_mask=jnp.where(moves[:, None], rules.legal(table), waits),
            alive=moves,
            reward=reward,
            terminated=is_over,
            truncated=jnp.bool_(False),
        )


class Hanabi(_Fireworks):
    """Five colours, 8 hint tokens and 3 lives. Hands have five cards, or four from four players."""

    scenario = "full"

    def __init__(self, players: int = 2, knowledge: str = "bits") -> None:
        players = read_size("players", players, minimum=2, maximum=5)
        super().__init__(Rules.standard(players), knowledge)


class SmallHanabi(_Fireworks):
    """Two players with two cards each, two colours, 3 hint tokens and 1 life."""

    scenario = "small"

    def __init__(self, knowledge: str = "bits") -> None:
        super().__init__(SMALL, knowledge)

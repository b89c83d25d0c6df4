"""What a run's pools learn as it trains: its own past players, and how hard each player is."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.acting.actor import Transition
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.acting.seats import Seats, count_players
from jaxmarl_port.core.learner import Split
from jaxmarl_port.options.players import PAST
from jaxmarl_port.xla.trees import where_rows

_MEMORY = 0.98  # of a record, from one update to the next: the policy outgrows its old results


class LeagueState(NamedTuple):
    past: Any  # [slots, ...] a ring of the policy's weights, or None
    n_joined: Array  # [] how many have entered the ring
    records: dict[str, Array]  # [players, 2] by pool: the policy's returns with each, and episodes
    extremes: Array  # [2] the lowest and the highest return of any episode
    chances: dict[str, Array]  # [players] by pool, in proportion
    lagged_chances: dict[str, Array]  # those of one update before, which `overlap` plays by


@dataclass(frozen=True, eq=False)
class League:
    config: ActingOptions
    seats: Seats
    split: Split

    def init(self, params: Any) -> LeagueState:
        past = jax.tree.map(lambda x: jnp.repeat(x[None], self._slots, axis=0), params)
        records = {k: jnp.zeros((count_players(x), 2)) for k, x in self.seats.pools.items()}
        extremes = jnp.array([jnp.inf, -jnp.inf], jnp.float32)
        state = LeagueState(
            past if self._with_past else None, jnp.int32(1), records, extremes, {}, {}
        )
        state = self._with_chances(state)
        return state._replace(lagged_chances=state.chances)

    def update(
        self, state: LeagueState, batch: Transition, params: Any, done: Array
    ) -> LeagueState:
        """After a rollout of `Seats`, from which `params` were learnt in update number `done`."""
        if self.config.pool_draw == "hard":
            state = self._with_results(state, batch)
        if self._with_past:
            state = self._with_player(
                state, params, done % self.config.updates_between_players == 0
            )
        return self._with_chances(state._replace(lagged_chances=state.chances))

    @property
    def _with_past(self) -> list[str]:
        return [role for role in self.seats.pools if PAST in self.config.named_as(role)]

    @property
    def _slots(self) -> int:
        return self.config.n_past_slots

    def _with_results(self, state: LeagueState, batch: Transition) -> LeagueState:
        returns, ended = batch.episode_return, batch.done
        results = where_rows(ended, jnp.stack([returns, jnp.ones_like(returns)], axis=-1), 0)
        records = {
            role: _MEMORY * record
            + self.split.sum(jnp.zeros_like(record).at[batch.extras.drawn[role]].add(results))
            for role, record in state.records.items()
        }
        lowest = -self.split.max((-returns).max(where=ended, initial=-state.extremes[0]))
        highest = self.split.max(returns.max(where=ended, initial=state.extremes[1]))
        return state._replace(records=records, extremes=jnp.stack([lowest, highest]))

    def _with_player(self, state: LeagueState, params: Any, is_due: Array) -> LeagueState:
        slot = state.n_joined % self._slots

        def write(rows: Array, row: Any, index: Array) -> Array:
            return rows.at[index].set(jnp.where(is_due, row, rows[index]))

        past = jax.tree.map(lambda ring, new: write(ring, new, slot), state.past, params)
        cleared = {k: write(state.records[k], 0, slot - self._slots) for k in self._with_past}
        records = state.records | cleared
        return state._replace(past=past, n_joined=state.n_joined + is_due, records=records)

    def _with_chances(self, state: LeagueState) -> LeagueState:
        config = self.config
        chances = {
            role: _hardness(record, state.extremes)
            if config.pool_draw == "hard"
            else jnp.ones(len(record))
            for role, record in state.records.items()
        }
        age = (state.n_joined - 1 - jnp.arange(self._slots)) % self._slots
        most = 1 if config.pool_draw == "latest" else config.n_past_players
        may_play = age < jnp.minimum(state.n_joined, most)
        for role in self._with_past:
            chances[role] = chances[role].at[-self._slots :].multiply(may_play)
        return state._replace(chances=chances)


def _hardness(record: Array, extremes: Array) -> Array:
    """(1 - p)², [players], as in AlphaStar's prioritised fictitious self-play.

    p is the policy's mean return with a player, on a scale from the lowest return to the highest:
    in a game of wins, draws and losses, its share of the points. One more episode, of a half, keeps
    each player in the draw.
    """
    (total, count), (lowest, highest) = record.T, extremes
    points = jnp.where(highest > lowest, (total - count * lowest) / (highest - lowest), count / 2)
    return (1 - (points + 0.5) / (count + 1)) ** 2

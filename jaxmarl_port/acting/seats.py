"""Other weights play some of a game's agents: in training, in evaluations and in matches.

`Seats` is an `Actor` around a policy's own. Each episode has one of its L lineups, which says who
holds each seat, and one player from each pool.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Space
from jax import Array

from jaxmarl_envs.spaces import first_action_mask, random_action
from jaxmarl_port.acting.actor import Actor, Observation, Transition, obeys_hears
from jaxmarl_port.xla.batching import with_drawn_weights
from jaxmarl_port.xla.trees import where_rows

OWN, PARTNER, OPPONENT = "own", "partner", "opponent"  # who may hold a seat
_UNDRAWN = -1
_STREAM = 2**30  # beyond the keys that an actor may split from its own


class Players(NamedTuple):
    """Frozen players with one network. A pool is some of these, and numbers all in a row."""

    actor: Actor
    size: int
    weights: Any  # [size, ...]. None for those that come with each call, in `Cast.given`
    greedy: bool
    sees_partners: bool = True  # false of one that learnt beside frozen partners


class Cast(NamedTuple):
    """The `params` of `Seats`."""

    own: Any
    given: Any = None  # [size, ...]
    chances: Mapping[str, Array] | None = None  # [players] by pool. Without them, all alike


class Seating(NamedTuple):
    """The carry of `Seats`."""

    lineup: Array  # [B]
    drawn: dict[str, Array]  # [B] by pool
    own: Any  # [B, ...] the policy's memory
    frozen: dict[str, list[Any]]  # [B, ...] by pool, a memory for each of its `Players`


class Seated(NamedTuple):
    """The extras of `Seats`."""

    is_own: Array  # [B, A] bool
    drawn: dict[str, Array]  # [B] by pool
    action: Array  # [B, A, ...] the policy's, of which only its own seats' are played
    extras: Any  # [B, ...] the policy's


class RandomPlay(NamedTuple):
    """The `Actor` whose legal actions are all as likely."""

    space: Space

    def initial_carry(self, n_envs: int) -> Any:
        return ()

    def act(
        self, params: Any, carry: Any, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Any, Array, Any]:
        return (), jax.vmap(partial(random_action, self.space))(observation.action_mask, keys), ()


def list_lineups(
    sides: Sequence[int], pools: Sequence[str], side: int | None = None
) -> list[list[str]]:
    """Who holds each seat, [L, A], with the policy on each side in turn or else on `side`.

    Beside partners it has one seat. Without opponents it also plays the other sides.
    """
    ally, rival = (role if role in pools else OWN for role in (PARTNER, OPPONENT))
    lineups = [
        tuple(OWN if a == seat else ally if x == own else rival for a, x in enumerate(sides))
        for seat, own in enumerate(sides)
        if side in (None, own)
    ]
    return list(map(list, dict.fromkeys(lineups)))


@dataclass(frozen=True, eq=False)
class Seats:
    actor: Actor
    action_space: Space
    sides: Sequence[int]  # [A]
    lineups: Sequence[Sequence[str]]  # [L, A]
    pools: Mapping[str, Sequence[Players]] = field(default_factory=dict)
    sees_partners: bool = False  # the policy's, as in `Players`
    keeps_rows: bool = False  # as in `with_drawn_weights`
    shares_keys: bool = False  # so that a policy beside its own copy plays just as it does alone

    @property
    def obeys_hears(self) -> bool:
        frozen = (players.actor for pool in self.pools.values() for players in pool)
        return any(map(obeys_hears, (self.actor, *frozen)))

    def held_by(self, role: str) -> np.ndarray:
        """[L, A] bool."""
        return np.array(self.lineups) == role

    def initial_carry(self, n_envs: int) -> Seating:
        undrawn = jnp.full(n_envs, _UNDRAWN, jnp.int32)
        frozen = {
            role: [players.actor.initial_carry(n_envs) for players in pool]
            for role, pool in self.pools.items()
        }
        drawn = dict.fromkeys(self.pools, undrawn)
        return Seating(undrawn, drawn, self.actor.initial_carry(n_envs), frozen)

    def lineup_of(self, episodes: Array) -> Array:
        """[E]. An evaluation's episodes take the lineups in turn, so that each has its share."""
        return episodes % len(self.lineups)

    def act(
        self, cast: Cast, carry: Seating, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Seating, Array, Seated]:
        streams = jax.vmap(jax.random.fold_in, (0, None))
        lineup, drawn = self._draw(carry, cast.chances, streams(keys, _STREAM))
        is_own = jnp.asarray(self.held_by(OWN))[lineup]
        seen = self.view(self.actor, observation, is_own, self.sees_partners)
        memory, own_action, extras = self.actor.act(cast.own, carry.own, seen, keys, greedy=greedy)

        action = own_action
        frozen: dict[str, list[Any]] = {}
        for stream, (role, pool) in enumerate(self.pools.items(), start=_STREAM + 1):
            holds, first, frozen[role] = jnp.asarray(self.held_by(role))[lineup], 0, []
            for players, before in zip(pool, carry.frozen[role], strict=True):
                seen = self.view(players.actor, observation, holds, players.sees_partners)
                member = drawn[role] - first
                after, theirs = with_drawn_weights(
                    partial(_play, players),
                    cast.given if players.weights is None else players.weights,
                    member.clip(0, players.size - 1),
                    (before, seen, keys if self.shares_keys else streams(keys, stream)),
                    self.keeps_rows,
                )
                is_playing = (member >= 0) & (member < players.size)
                action = where_rows(holds & is_playing[:, None], theirs, action)
                frozen[role].append(after)
                first += players.size
        seating = Seating(lineup, drawn, memory, frozen)
        return seating, action, Seated(is_own, drawn, own_action, extras)

    def view(
        self, actor: Actor, observation: Observation, holds: Array, sees_partners: bool = False
    ) -> Observation:
        """What one who `holds` these seats, [..., A], may know. Any other seat is as padding."""
        are_partners = np.equal.outer(self.sides, self.sides)
        is_shown = (holds[..., None] & are_partners).any(axis=-2) if sees_partners else holds
        no_choice = first_action_mask(self.action_space)
        return observation._replace(
            obs=jax.tree.map(lambda x: where_rows(is_shown, x, x.dtype.type(0)), observation.obs),
            action_mask=where_rows(is_shown, observation.action_mask, no_choice),
            alive=observation.alive & is_shown,
            hears=observation.hears if obeys_hears(actor) else None,
            frozen=~holds,
        )

    def for_learning(self, batch: Transition) -> Transition:
        """The rollout as the policy saw it, with nothing that a frozen player saw, did or earned.

        A frozen seat has the policy's mean reward, so a team's can be read from any seat.
        """
        is_own, _, action, extras = batch.extras
        return batch._replace(
            observation=self.view(self.actor, batch.observation, is_own),
            carry=batch.carry.own,
            action=action,
            extras=extras,
            reward=jnp.where(is_own, batch.reward, batch.reward.mean(-1, where=is_own)[..., None]),
            next_observation=self.view(self.actor, batch.next_observation, is_own),
        )

    def _draw(
        self, carry: Seating, chances: Mapping[str, Array] | None, keys: Array
    ) -> tuple[Array, dict[str, Array]]:
        """The lineup and each pool's player, [B]: anew where an episode begins."""
        shares = jax.vmap(partial(jax.random.uniform, shape=(1 + len(self.pools),)))(keys).T

        def draw(before: Array, weights: Array, share: Array) -> Array:
            so_far = jnp.cumsum(weights)
            chosen = jnp.argmax(so_far > share[:, None] * so_far[-1], axis=-1).astype(jnp.int32)
            return jnp.where(before == _UNDRAWN, chosen, before)

        chances = chances or {k: jnp.ones(count_players(x)) for k, x in self.pools.items()}
        drawn = {
            role: draw(carry.drawn[role], chances[role], share)
            for role, share in zip(self.pools, shares[1:], strict=True)
        }
        return draw(carry.lineup, jnp.ones(len(self.lineups)), shares[0]), drawn


def cast_of(actor: Actor, params: Any) -> Any:
    """A policy's weights, for its own actor or for `Seats` whose players have all theirs."""
    return Cast(params) if isinstance(actor, Seats) else params


def count_players(pool: Sequence[Players]) -> int:
    return sum(players.size for players in pool)


def _play(players: Players, weights: Any, inputs: tuple[Any, Observation, Array]) -> Any:
    return players.actor.act(weights, *inputs, greedy=players.greedy)[:2]

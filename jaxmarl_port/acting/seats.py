"""Other weights play some of a game's agents: in training, in evaluations and in matches.

`Seats` is an `Actor` around a policy's own. Each episode has one of its L lineups, which says who
holds each seat, and one player from each pool.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Space
from jax import Array

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.spaces import first_action_mask, random_action
from jaxmarl_port.acting.actor import (
    Actor,
    Observation,
    Transition,
    follows_partners,
    obeys_hears,
    voice_of,
)
from jaxmarl_port.networks.channels import Sent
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
    name: str = ""  # for a refusal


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
    heard: tuple[Sent, ...]  # [B, ...] by the policy


class _Party(NamedTuple):
    """The policy, or some `Players`, in one step."""

    role: str
    actor: Any
    sees_partners: bool
    holds: Array  # [B, A] its role's seats
    plays: Array  # [B, A] the same, but only where it has been drawn
    call: Callable[[Any, Observation], Any]  # `act` or `say`, with its weights, memory and keys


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

    Beside partners it has one seat, and a large side still comes no more often than a small one.
    Without opponents it also plays the other sides.
    """
    ally, rival = (role if role in pools else OWN for role in (PARTNER, OPPONENT))
    by_side: dict[int, list[list[str]]] = {own: [] for own in sides if side in (None, own)}
    for seat, own in enumerate(sides):
        lineup = [OWN if a == seat else ally if x == own else rival for a, x in enumerate(sides)]
        if own in by_side and lineup not in by_side[own]:
            by_side[own].append(lineup)
    n_rounds = math.lcm(*map(len, by_side.values()))
    return [each[count % len(each)] for count in range(n_rounds) for each in by_side.values()]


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

    def __post_init__(self) -> None:
        for pair in self._talking_pairs():
            forms = [x.actor.voice.form for x in pair]
            if forms[0] != forms[1]:
                names = [x.actor.voice.method + (x.name and f" ({x.name})") for x in pair]
                raise InputError(
                    f"{names[0]} and {names[1]} cannot hear each other. The first sends "
                    f"{forms[0]}. The second sends {forms[1]}. Name runs that send the same."
                )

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
        """All who talk exchange each of a step's messages, and then all act."""
        lineup, drawn = self._draw(carry, cast.chances, _stream(keys, _STREAM))
        carry = carry._replace(lineup=lineup, drawn=drawn)
        parties = self._parties(cast, carry, keys, greedy)
        for _ in range(self._count_messages()):
            sent = self._exchange([x for x in parties if voice_of(x.actor)], observation)
            observation = observation._replace(heard=(*observation.heard, sent))
        for _ in range(1 + self._count_handovers()):
            decisions = [self._decide(party, observation) for party in parties]
            memories, actions, extras = zip(*decisions, strict=True)
            played = Sent(jnp.ones_like(observation.alive), _by_seat(parties, actions))
            observation = observation._replace(played=played)

        frozen = {
            role: [memory for x, memory in zip(parties, memories, strict=True) if x.role == role]
            for role in self.pools
        }
        heard = observation.heard if voice_of(self.actor) else ()
        seated = Seated(parties[0].holds, drawn, actions[0], extras[0], heard)
        return carry._replace(own=memories[0], frozen=frozen), played.values, seated

    def view(
        self, actor: Actor, observation: Observation, holds: Array, sees_partners: bool = False
    ) -> Observation:
        """What one who `holds` these seats, [..., A], may know. Any other seat is as padding."""
        are_partners = np.equal.outer(self.sides, self.sides)
        with_partners = (holds[..., None] & are_partners).any(axis=-2)
        # One that talks would speak for any partner that it took to be alive.
        is_present = with_partners if sees_partners and not voice_of(actor) else holds
        is_shown = with_partners if follows_partners(actor) else is_present

        def only(seats: Array, sent: Sent) -> Sent:
            return Sent(sent.seats & seats, _padded(sent.seats & seats, sent.values))

        played = observation.played if follows_partners(actor) else None
        no_choice = first_action_mask(self.action_space)
        return observation._replace(
            obs=_padded(is_shown, observation.obs),
            action_mask=where_rows(is_shown, observation.action_mask, no_choice),
            alive=observation.alive & is_present,
            hears=observation.hears if obeys_hears(actor) else None,
            frozen=~holds,
            heard=tuple(only(~holds, sent) for sent in observation.heard if voice_of(actor)),
            played=played and only(with_partners & ~holds, played),
        )

    def for_learning(self, batch: Transition) -> Transition:
        """The rollout as the policy saw and heard it, and nothing more of a frozen player.

        A frozen seat has the policy's mean reward, so a team's can be read from any seat.
        """
        is_own, _, action, extras, heard = batch.extras
        return batch._replace(
            observation=self.view(self.actor, batch.observation._replace(heard=heard), is_own),
            carry=batch.carry.own,
            action=action,
            extras=extras,
            reward=jnp.where(is_own, batch.reward, batch.reward.mean(-1, where=is_own)[..., None]),
            next_observation=self.view(self.actor, batch.next_observation, is_own),
        )

    def _parties(self, cast: Cast, carry: Seating, keys: Array, greedy: bool) -> list[_Party]:
        """The policy, and then each pool's `Players`."""

        def call_own(method: Any, seen: Observation) -> Any:
            return method(cast.own, carry.own, seen, keys, greedy=greedy)

        def call_frozen(players: Players, rows: Any, method: Any, seen: Observation) -> Any:
            member, memory, keys = rows
            return with_drawn_weights(
                lambda weights, tile: method(weights, *tile, greedy=players.greedy),
                cast.given if players.weights is None else players.weights,
                member.clip(0, players.size - 1),
                (memory, seen, keys),
                self.keeps_rows,
            )

        is_own = jnp.asarray(self.held_by(OWN))[carry.lineup]
        parties = [_Party(OWN, self.actor, self.sees_partners, is_own, is_own, call_own)]
        for stream, (role, pool) in enumerate(self.pools.items(), start=_STREAM + 1):
            holds, member = jnp.asarray(self.held_by(role))[carry.lineup], carry.drawn[role]
            their_keys = keys if self.shares_keys else _stream(keys, stream)
            for players, memory in zip(pool, carry.frozen[role], strict=True):
                plays = holds & ((member >= 0) & (member < players.size))[:, None]
                call = partial(call_frozen, players, (member, memory, their_keys))
                who = role, players.actor, players.sees_partners
                parties.append(_Party(*who, holds, plays, call))
                member -= players.size
        return parties

    def _exchange(self, talkers: Sequence[_Party], observation: Observation) -> Sent:
        """The next message of each living agent that has a voice."""
        said = (x.call(x.actor.say, self.view(x.actor, observation, x.holds)) for x in talkers)
        sent = [Sent(x.plays & observation.alive, y) for x, y in zip(talkers, said, strict=True)]
        return _by_seat(talkers, sent)

    def _decide(self, party: _Party, observation: Observation) -> tuple[Any, Array, Any]:
        """One that follows its partners acts for each of its sides apart, to read no rival."""

        def for_seats(holds: Array) -> tuple[Any, Array, Any]:
            seen = self.view(party.actor, observation, holds, party.sees_partners)
            return party.call(party.actor.act, seen)

        sides = np.array(self.sides)
        memory, action, extras = for_seats(party.holds)
        holds_rivals = any(len(set(sides[held])) > 1 for held in self.held_by(party.role))
        if follows_partners(party.actor) and holds_rivals:
            for side in np.unique(sides):
                holds = party.holds & (sides == side)
                action = where_rows(holds, for_seats(holds)[1], action)
        return memory, action, extras

    @property
    def _by_role(self) -> dict[str, Sequence[Players]]:
        return {OWN: [Players(self.actor, 1, None, greedy=False)], **self.pools}

    def _talking_pairs(self) -> list[tuple[Any, Any]]:
        """Those with a voice who may meet. Two players of one pool never do."""
        talkers = ([x for x in pool if voice_of(x.actor)] for pool in self._by_role.values())
        return [(x, y) for ours, theirs in combinations(talkers, 2) for x in ours for y in theirs]

    def _count_messages(self) -> int:
        return max((x.actor.voice.n_messages for x, _ in self._talking_pairs()), default=0)

    def _count_handovers(self) -> int:
        """How often a side's next seat has another holder, if any player follows its partners.

        The actions before the first handover are settled at once, and each repeat settles more.
        """
        if not any(follows_partners(x.actor) for pool in self._by_role.values() for x in pool):
            return 0
        by_side = (np.array(self.lineups)[:, np.equal(self.sides, x)] for x in set(self.sides))
        return max((held[:, 1:] != held[:, :-1]).sum(axis=-1).max() for held in by_side)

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


class SidesApart(NamedTuple):
    """The `Actor` of all agents, for one that `follows_partners` and must read no rival."""

    seats: Seats  # of which it holds every one

    @property
    def obeys_hears(self) -> bool:
        return self.seats.obeys_hears

    def initial_carry(self, n_envs: int) -> Any:
        return self.seats.actor.initial_carry(n_envs)

    def act(
        self, params: Any, carry: Any, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Any, Array, Any]:
        seating = self.seats.initial_carry(len(keys))
        return carry, self.seats.act(Cast(params), seating, observation, keys, greedy=greedy)[1], ()


def cast_of(actor: Actor, params: Any) -> Any:
    """A policy's weights, for its own actor or for `Seats` whose players have all theirs."""
    return Cast(params) if isinstance(actor, Seats) else params


def count_players(pool: Sequence[Players]) -> int:
    return sum(players.size for players in pool)


def _stream(keys: Array, number: int) -> Array:
    return jax.vmap(jax.random.fold_in, (0, None))(keys, number)


def _padded(is_shown: Array, tree: Any) -> Any:
    return jax.tree.map(lambda x: where_rows(is_shown, x, x.dtype.type(0)), tree)


def _by_seat(parties: Sequence[_Party], values: Sequence[Any]) -> Any:
    """Of each party's `values`, [B, A, ...], those of the seats that it plays."""
    merged = values[0]
    for party, theirs in zip(parties[1:], values[1:], strict=True):
        merged = where_rows(party.plays, theirs, merged)
    return merged

"""Moves per second of random DouDizhu beside those of PyPI's douzero, on one core.

Both sides deal, find the legal moves, pick one and play it, for whole games. Only real moves
count, not the idle turns of a batch that waits for its longest game. The sides are timed in
turn, warm, in CPU seconds, and the median is kept.
"""

import argparse
import importlib.util
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from timing import pin_to_one_core

from jaxmarl_envs import doudizhu

Workload = Callable[[int], int]  # plays games from a seed, and returns the number of moves


def our_workload(games: int, batch: int, observe: bool) -> Workload:
    def play_round(carry: tuple[doudizhu.State, Array, Array, Any]) -> Any:
        states, key, moves, _ = carry
        seen = []
        for seat in range(3):
            key, turn_key = jax.random.split(key)
            positions, moves = states.position, moves + (~states.finished).sum()
            chosen = doudizhu.random_player(positions, jax.random.split(turn_key, batch), seat)
            states = jax.vmap(doudizhu.step)(states, chosen)
            seen.append(features(positions, seat))
        return states, key, moves, seen

    def features(positions: doudizhu.Position, seat: int) -> tuple[Array, ...]:
        if not observe:
            return ()
        return doudizhu.state_features(positions, seat), doudizhu.history_features(positions)

    @jax.jit
    def play_batch(key: Array) -> tuple[Array, Any]:
        deal_key, key = jax.random.split(key)
        deals = jax.vmap(doudizhu.deal)(jax.random.split(deal_key, batch))
        states = jax.vmap(doudizhu.start)(deals)
        first = (states, key, jnp.int32(0), [features(states.position, seat) for seat in range(3)])
        # The features are results of the loop, so the compiler cannot drop them.
        return jax.lax.while_loop(lambda carry: ~carry[0].finished.all(), play_round, first)[2:]

    def play(seed: int) -> int:
        keys = jax.random.split(jax.random.key(seed), max(games // batch, 1))
        return sum(int(play_batch(key)[0]) for key in keys)

    return play


def their_workload(games: int, observe: bool) -> Workload:
    env = importlib.import_module("douzero.env.env")

    def play(seed: int) -> int:
        rng, moves = random.Random(seed), 0

        class RandomPlayer:
            def act(self, infoset: Any) -> list[int]:
                if observe:
                    env.get_obs(infoset)
                return rng.choice(infoset.legal_actions)

        for _ in range(games):
            game = env.GameEnv(dict.fromkeys(doudizhu.SEATS, RandomPlayer()))
            deck = rng.sample(env.deck, len(env.deck))
            hands = map(sorted, (deck[:20], deck[20:37], deck[37:], deck[:3]))
            names = (*doudizhu.SEATS, "three_landlord_cards")
            game.card_play_init(dict(zip(names, hands, strict=True)))
            while not game.game_over:
                game.step()
                moves += 1
        return moves

    return play


def moves_per_second(workloads: list[Workload], repeats: int) -> list[float]:
    rates: list[list[float]] = [[] for _ in workloads]
    for seed in range(1 + repeats):
        for play, measured in zip(workloads, rates, strict=True):
            start = time.process_time()
            moves = play(seed)
            measured.append(moves / (time.process_time() - start))
    return [statistics.median(measured[1:]) for measured in rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=256, help="games that we play at once")
    parser.add_argument("--games", type=int, default=8192, help="our games in one timing")
    parser.add_argument("--their-games", type=int, default=80, help="theirs in one timing")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if min(vars(arguments).values()) < 1:
        parser.error("every option must be at least 1")
    if importlib.util.find_spec("douzero") is None:
        parser.error("douzero is not installed. Run: pip install --no-deps douzero")
    jax.config.update("jax_platforms", "cpu")
    pin_to_one_core()

    print(f"jax {jax.__version__}, moves per CPU second")
    print(f"{'work':<28}{'ours':>12}{'douzero':>10}{'ratio':>7}")
    for name, observe in (("random play", False), ("with observations", True)):
        workloads = [
            our_workload(arguments.games, arguments.batch, observe),
            their_workload(arguments.their_games, observe),
        ]
        ours, theirs = moves_per_second(workloads, arguments.repeats)
        print(f"{name:<28}{ours:>12,.0f}{theirs:>10,.0f}{ours / theirs:>7.0f}")


if __name__ == "__main__":
    main()

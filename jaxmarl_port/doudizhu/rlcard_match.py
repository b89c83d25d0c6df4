"""Games against DouZero's `RLCardAgent`, in DouZero's own engine. Both are optional packages."""

import importlib
import importlib.util
import json
import logging
import random
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS, Player
from jaxmarl_envs.doudizhu.cards import RANKS
from jaxmarl_envs.doudizhu.deals import DOUZERO_CARDS
from jaxmarl_port.files.disk import write_atomically
from jaxmarl_port.learners.dmc.stored import open_policy
from jaxmarl_port.storage.folder import RunFolder

logger = logging.getLogger(__name__)

_LONG_MOVE = 12  # cards, from which DouZero misreads some planes
_step_all = jax.jit(jax.vmap(doudizhu.step))


def to_numbers(text: str) -> list[int]:
    return [DOUZERO_CARDS[RANKS.index(card)] for card in text]


def to_text(numbers: list[int]) -> str:
    return "".join(RANKS[DOUZERO_CARDS.index(card)] for card in sorted(numbers))


def is_rlcard_move(text: str) -> bool:
    return (text or "pass") in importlib.import_module("rlcard.games.doudizhu.utils").ACTION_2_ID


def random_deals(count: int, seed: int) -> np.ndarray:
    """[count, 3, 15]"""
    keys = jax.random.split(jax.random.key(seed), count)
    return np.asarray(jax.jit(jax.vmap(doudizhu.deal))(keys))


def douzero_deal(hands: np.ndarray) -> dict[str, list[int]]:
    deal = dict(zip(SEATS, (to_numbers(doudizhu.format_cards(h)) for h in hands), strict=True))
    return deal | {"three_landlord_cards": deal["landlord"][:3]}


class DouZeroGame:
    """DouZero's engine on a deal of ours, [3, 15]."""

    def __init__(self, hands: np.ndarray) -> None:
        self.env = importlib.import_module("douzero.env.env").Env("adp")
        self.engine = self.env._env
        self.engine.card_play_init(douzero_deal(hands))

    @property
    def infoset(self) -> Any:
        return self.engine.game_infoset

    def play(self, text: str) -> None:
        """DouZero asserts that the move is in `infoset.legal_actions`."""
        self.env.players[self.engine.acting_player_position].set_action(to_numbers(text))
        self.engine.step()


def score_against_rlcard(path: Path) -> dict[str, list[float | None]]:
    """Each seed's shares of wins in a finished run. They take minutes, so the folder keeps them."""
    summary, kept = RunFolder(path).read_summary(), path / "rlcard.json"
    match = [summary["updates"], summary["episodes"]]
    if kept.is_file() and (earlier := json.loads(kept.read_bytes())).pop("match") == match:
        return earlier
    if not all(map(importlib.util.find_spec, ("douzero", "rlcard"))):
        logger.warning(
            "RLCardAgent is left out. To play it, run `pip install rlcard` and "
            "`pip install --no-deps douzero`, and then this command again."
        )
        return {}
    lost = {each["seed"] for each in summary["failed"]}
    wins = [
        None
        if seed in lost
        else wins_against_rlcard(open_policy(path, seed).player, summary["episodes"])
        for seed in summary["seeds"]
    ]
    scores = {
        "wp_rlcard": [sum(x) / 2 if x else None for x in wins],
        "wp_rlcard_landlord": [x[0] if x else None for x in wins],
        "wp_rlcard_peasants": [x[1] if x else None for x in wins],
    }
    write_atomically(kept, json.dumps(scores | {"match": match}).encode())
    return scores


def wins_against_rlcard(player: Player, n_deals: int, seed: int = 0) -> tuple[float, float]:
    """The shares of the same deals that `player` wins as the landlord and as the peasants."""
    deals, choose = random_deals(n_deals, seed), jax.jit(player, static_argnums=2)
    outside = random.getstate()
    random.seed(seed)  # RLCardAgent draws from the global generator
    try:
        as_landlord = _landlord_wins(choose, {0}, deals, seed).mean()
        as_peasants = 1 - _landlord_wins(choose, {1, 2}, deals, seed).mean()
    finally:
        random.setstate(outside)
    return float(as_landlord), float(as_peasants)


def _landlord_wins(choose: Player, our_seats: set[int], deals: np.ndarray, seed: int) -> np.ndarray:
    """[deals] bool. Our engine follows along, to give `choose` its positions."""
    rival = importlib.import_module("douzero.evaluation.rlcard_agent").RLCardAgent
    games, states = [DouZeroGame(hands) for hands in deals], jax.vmap(doudizhu.start)(deals)
    turn = 0
    while live := [i for i, game in enumerate(games) if not game.engine.game_over]:
        seat, moves = turn % len(SEATS), np.zeros(len(deals), np.int32)
        if seat in our_seats:
            keys = jax.random.split(jax.random.fold_in(jax.random.key(seed + 1), turn), len(deals))
            moves[:] = choose(states.position, keys, seat)
        for i in live:
            infoset = games[i].infoset
            _keep_to_rlcard_rules(infoset)
            if seat not in our_seats:
                moves[i] = doudizhu.parse_move(to_text(rival(SEATS[seat]).act(infoset)))
            games[i].play(doudizhu.format_move(moves[i]))
        states, turn = _step_all(states, moves), turn + 1
    won = np.array([game.engine.get_winner() == "landlord" for game in games])
    assert states.finished.all()
    np.testing.assert_array_equal(states.landlord_won, won)
    return won


def _keep_to_rlcard_rules(infoset: Any) -> None:
    if len(infoset.last_move) >= _LONG_MOVE:
        hand, to_beat = to_text(infoset.player_hand_cards), to_text(infoset.last_move)
        infoset.legal_actions = list(map(to_numbers, doudizhu.list_legal_moves(hand, to_beat)))
    infoset.legal_actions = [m for m in infoset.legal_actions if is_rlcard_move(to_text(m))]

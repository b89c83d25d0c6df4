"""Games in PyPI's douzero beside ours. Importing this skips the test if it is not installed."""

import random

import jax
import numpy as np
import pytest

from jaxmarl_envs import doudizhu as ddz

douzero_env = pytest.importorskip("douzero.env.env")
rlcard_rules = pytest.importorskip("rlcard.games.doudizhu.utils")
rlcard_agent = pytest.importorskip("douzero.evaluation.rlcard_agent")

step_all = jax.jit(jax.vmap(ddz.step))


def to_numbers(text):
    return [rlcard_agent.RealCard2EnvCard[card] for card in text]


def to_text(numbers):
    return "".join(rlcard_agent.EnvCard2RealCard[card] for card in sorted(numbers))


def in_rlcard(text):
    return (text or "pass") in rlcard_rules.ACTION_2_ID


def random_deals(n, seed):
    return np.asarray(jax.jit(jax.vmap(ddz.deal))(jax.random.split(jax.random.key(seed), n)))


def douzero_deal(hands):
    deal = {s: to_numbers(ddz.format_cards(h)) for s, h in zip(ddz.SEATS, hands, strict=True)}
    return {**deal, "three_landlord_cards": deal["landlord"][:3]}


class DouZeroGame:
    """DouZero's own engine on a deal of ours."""

    def __init__(self, hands):
        self.env = douzero_env.Env("adp")
        self.engine = self.env._env
        self.engine.card_play_init(douzero_deal(hands))

    @property
    def infoset(self):
        return self.engine.game_infoset

    def play(self, text):
        """DouZero asserts that the move is in `infoset.legal_actions`."""
        self.env.players[self.engine.acting_player_position].set_action(to_numbers(text))
        self.engine.step()

    def landlord_reward(self, objective):
        self.env.objective = objective
        return self.env._get_reward()


def wins_against_rlcard(player, n_deals, seed=0):
    """The shares of games that a batched `Player` wins as the landlord and as the peasants.

    It plays each deal from both sides against RLCardAgent, in DouZero's engine.
    """
    deals, choose = random_deals(n_deals, seed), jax.jit(player, static_argnums=2)
    outside = random.getstate()
    random.seed(seed)  # RLCardAgent draws from the global generator
    try:
        as_landlord = _landlord_wins(choose, {0}, deals, seed).mean()
        as_peasants = 1 - _landlord_wins(choose, {1, 2}, deals, seed).mean()
    finally:
        random.setstate(outside)
    return float(as_landlord), float(as_peasants)


def _landlord_wins(choose, our_seats, deals, seed):
    games, states = [DouZeroGame(hands) for hands in deals], jax.vmap(ddz.start)(deals)
    turn = 0
    while live := [i for i, game in enumerate(games) if not game.engine.game_over]:
        seat, moves = turn % 3, np.zeros(len(deals), np.int32)
        if seat in our_seats:
            keys = jax.random.split(jax.random.fold_in(jax.random.key(seed + 1), turn), len(deals))
            moves[:] = choose(states.position, keys, seat)
        for i in live:
            infoset = games[i].infoset
            _keep_to_rlcard_rules(infoset)
            if seat not in our_seats:
                reply = rlcard_agent.RLCardAgent(ddz.SEATS[seat]).act(infoset)
                moves[i] = ddz.parse_move(to_text(reply))
            games[i].play(ddz.format_move(moves[i]))
        states, turn = step_all(states, moves), turn + 1
    won = np.array([game.engine.get_winner() == "landlord" for game in games])
    assert states.finished.all()
    np.testing.assert_array_equal(states.landlord_won, won)
    return won


def _keep_to_rlcard_rules(infoset):
    if len(infoset.last_move) >= 12:  # DouZero misreads some long planes
        legal = ddz.list_legal_moves(to_text(infoset.player_hand_cards), to_text(infoset.last_move))
        infoset.legal_actions = [to_numbers(text) for text in legal]
    infoset.legal_actions = [move for move in infoset.legal_actions if in_rlcard(to_text(move))]

"""The shipped policy: advice, replays, and export without PyTorch."""

import re

import jax
import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_envs import doudizhu as ddz
from jaxmarl_port import SHIPPED_POLICY, load_policy
from jaxmarl_port.cli import main
from jaxmarl_port.doudizhu.conversion import from_state_dict, to_state_dict
from jaxmarl_port.learners.dmc.agent import Agent
from jaxmarl_port.learners.dmc.policy import DmcPolicy

RICHEST = "333444555666789TJQKA"


@pytest.fixture(scope="module")
def policy():
    return load_policy(SHIPPED_POLICY)


def random_params(agent):
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(agent.init, jax.random.key(0))
    return jax.tree.map(lambda x: rng.normal(0, 0.2, x.shape).astype(np.float32), shapes)


def test_it_is_under_two_megabytes():
    assert 0 < sum(path.stat().st_size for path in SHIPPED_POLICY.rglob("*")) < 2_000_000


def test_advice_ranks_every_legal_move(policy):
    moves, values = zip(*policy.advise(RICHEST, []), strict=True)
    assert sorted(moves) == sorted(ddz.list_legal_moves(RICHEST))
    assert len(moves) == 519
    assert list(values) == sorted(values, reverse=True)
    typed = policy.advise("d, x 2 2 a k q j 10 9 8 7 6 5 5 3 3", ("44", "过"))
    assert typed == policy.advise("33556789TJQKA22BR", ["44", ""])
    assert {move for move, _ in typed} == {"", "55", "22", "BR"}


def test_advice_follows_a_move_that_only_douzero_allows_and_offers_none(policy):
    advice = policy.advise("34 888999 TTJJ KKK AA", ["666777XD"])
    assert {"", "34888999"} <= dict(advice).keys()
    assert "888999BR" not in dict(policy.advise("3 888999 TTJJ KK AA XD", ["44455567"]))


@pytest.mark.parametrize(
    ("hand", "history", "message"),
    [("33333", [], "card 3"), (RICHEST, ["7"], "landlord_down"), (RICHEST, ["K", "3"], "Move 2")],
)
def test_advice_names_what_is_impossible(policy, hand, history, message):
    with pytest.raises(InputError, match=message):
        policy.advise(hand, history)


def test_a_replay_is_the_game_that_the_batched_player_plays(policy, tmp_path):
    assert main(["replay", str(SHIPPED_POLICY), "--out", str(tmp_path / "game.txt")]) == 0
    text = (tmp_path / "game.txt").read_text()
    turns = re.findall(r"^ *\d+  (\w+) +(\w+) +(\w+) \(", text, re.MULTILINE)
    hands = [ddz.parse_cards(line.split()[1]) for line in text.splitlines()[:3]]
    state, choose, step = ddz.start(np.array(hands)), jax.jit(policy.player), jax.jit(ddz.step)
    for seat, hand, move in turns:
        assert (seat, hand) == (ddz.SEATS[state.seat], ddz.format_cards(state.position.hand))
        batch = jax.tree.map(lambda x: x[None], state.position)
        assert choose(batch, None, int(state.seat))[0] == ddz.parse_move(move)
        state = step(state, ddz.parse_move(move))
    assert state.finished
    assert ("The landlord wins" if state.landlord_won else "The peasants win") in text
    assert main(["replay", str(SHIPPED_POLICY), "--out", str(tmp_path / "game.png")]) == 2


@pytest.mark.parametrize("agent", [Agent(229, 4, 0, True), Agent(16, 1, 5, False)])
def test_a_smaller_network_keeps_its_values_inside_douzeros(agent):
    params = random_params(agent)
    exported = {x: from_state_dict(to_state_dict(params[x], n)) for n, x in enumerate(ddz.SEATS)}
    position = ("3344455566689TJQKAR", ["7", "8", "B"])
    for hand, history in ((RICHEST, []), position):
        ours = dict(DmcPolicy(agent, params, "wp").advise(hand, history))
        theirs = dict(DmcPolicy(Agent(512, 5, 128, False), exported, "wp").advise(hand, history))
        assert theirs == pytest.approx(ours, abs=1e-5 * max(map(abs, ours.values())))


@pytest.mark.parametrize("agent", [Agent(230, 1, 0, True), Agent(8, 5, 0, True)])
def test_a_larger_network_is_refused(agent):
    with pytest.raises(InputError, match="--width 229 --layers 4"):
        to_state_dict(random_params(agent)["landlord"], 0)

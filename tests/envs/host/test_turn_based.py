"""PettingZoo's games that take turns, against the same ones played by PettingZoo's own loop."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from jaxmarl_envs import InputError, Pool, make
from jaxmarl_envs.host.adapters.foreign import Foreign
from jaxmarl_envs.host.adapters.from_pettingzoo import TurnBasedGame
from jaxmarl_envs.host.notes import say_once
from jaxmarl_envs.host.sampling import sample_action
from jaxmarl_envs.host.steps import step_shapes
from jaxmarl_port import MappoConfig

pytest.importorskip("pettingzoo")
ODD = "pettingzoo/tests.envs.host.odd_turns"
CLASSICS = {
    "tictactoe_v3": {},
    "connect_four_v3": {},
    "go_v6": {"board_size": 5},
    "rps_v2": {},
    "leduc_holdem_v4": {},
    "texas_holdem_v4": {"num_players": 3},
    "texas_holdem_no_limit_v6": {},
    "chess_v6": {},
    "hanabi_v5": {},
}


@pytest.fixture(autouse=True)
def nothing_said_yet():
    say_once.cache_clear()


def compare(game, episodes):
    """Plays both at random, and gives the pay of each turn, [turns, A]."""
    ours, theirs, generator = Foreign(game, None), game.build(), np.random.default_rng(0)
    agents, paid = theirs.possible_agents, np.zeros((2, episodes, game.n_agents))
    by_turn = []
    for seed in range(episodes):
        report = ours.reset(seed, afresh=seed == 0)
        theirs.reset(seed=seed)
        for agent in theirs.agent_iter():
            _, reward, terminated, truncated, _ = theirs.last()
            paid[0, seed, seat := agents.index(agent)] += reward
            if terminated or truncated:
                theirs.step(None)
                continue
            assert not report.terminated | report.truncated
            assert np.flatnonzero(report.alive).tolist() == [seat]
            assert (np.delete(report.action_mask, seat, 0).sum(axis=1) == 1).all()
            for other, obs in zip(agents, report.obs, strict=True):
                shown = theirs.observe(other) if other in theirs.agents else np.zeros_like(obs)
                if isinstance(shown, dict):
                    assert (
                        other != agent or (report.action_mask[seat] == shown["action_mask"]).all()
                    )
                    shown = shown["observation"]
                np.testing.assert_array_equal(np.sort(obs, None), np.sort(shown, None))
            action = [sample_action(game.action_space, m, generator) for m in report.action_mask]
            theirs.step(int(action[seat]))
            report = ours.step(np.array(action))
            paid[1, seed] += report.reward
            by_turn.append(report.reward)
        assert report.terminated or report.truncated
    np.testing.assert_allclose(paid[1], paid[0], atol=1e-9)
    return np.array(by_turn)


@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize("name", CLASSICS)
def test_classic_games_show_and_pay_each_player_as_their_own_loop_does(name, caplog):
    module = f"pettingzoo.classic.{name}"
    try:
        game = TurnBasedGame(f"classic.{name}", module, observe_waiting=True, **CLASSICS[name])
    except InputError as error:
        if not isinstance(error.__cause__, ImportError):
            raise
        pytest.skip(str(error))
    if name == "chess_v6":  # random games are long, and mostly drawn
        compare(game, 1)
    else:
        assert compare(game, 4).any()
    assert not caplog.text


@pytest.mark.parametrize("leaves", [False, True])
@pytest.mark.parametrize("books", ["usual", "totals only", "uncleared", "stale", "ante", "estate"])
def test_pay_is_what_last_hands_out_however_a_game_keeps_its_books(books, leaves, caplog):
    assert compare(make(ODD, books=books, leaves=leaves), 10).any()
    is_at_odds = books in ("totals only", "uncleared", "stale")
    assert ("differ from what its last() hands out" in caplog.text) == is_at_odds


def test_pay_arrives_on_the_turn_that_earns_it():
    with Pool(make(ODD, books="totals only"), 1) as pool:
        pool.reset([0])
        paid = [pool.step([[n] * 3], [0]).outcome.reward[0].tolist() for n in (1, 0, 2)]
    assert paid == [[1, 2, 3], [0, 0, 0], [2, 4, 6]]


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (Box(0, 1, (2,)), (9,)),
        (Discrete(4), (6,)),
        (Box(0, 255, (4, 4, 1), np.uint8), (4, 4, 6)),
    ],
)
def test_the_global_state_tells_who_moves_though_all_see_the_same(space, shape):
    game = make(ODD, blank=space)
    assert step_shapes(game).global_state.shape == shape
    with Pool(game, 1) as pool:
        steps = [pool.reset([0]), *(pool.step([[0] * 3], [0]).upcoming for _ in range(5))]
    for step in steps:
        marks = step.global_state.reshape(-1, 3, shape[-1] // 3)[..., -1]
        assert (marks == step.alive * (255 if len(shape) == 3 else 1)).all()


@pytest.mark.parametrize(
    ("space", "mask"),
    [(MultiDiscrete([2, 3]), [1, 0, 1, 0, 0]), (MultiBinary(2), [0, 0]), (Box(0, 1, (2,)), [1, 1])],
)
def test_a_waiting_player_has_no_choice_in_any_discrete_space(space, mask):
    report = Foreign(make(ODD, moves=space), None).reset(0, afresh=True)
    assert report.action_mask[0].all()
    assert report.action_mask[1:].tolist() == [mask] * 2


@pytest.mark.parametrize("fault", ["raises", "misshapen"])
def test_a_game_that_cannot_show_a_waiting_player_anything_shows_zeros(fault, caplog):
    report = Foreign(make(ODD, fault=fault), None).reset(0, afresh=True)
    assert report.obs.any(axis=1).tolist() == [True, False, False]
    assert "Waiting players see zeros" in caplog.text
    config = MappoConfig(env=ODD, env_options=f"fault={fault}", sides="0,0,0")
    assert config.game_options == {"fault": fault}


def test_a_later_failure_names_the_option_unless_the_game_is_over():
    def play(**options):
        game = Foreign(make(ODD, fault="raises", turns=12, **options), None)
        game.reset(0, afresh=True)
        return [game.step(np.zeros(3, int)) for _ in range(12)][-1]

    assert play(fault_from=12).terminated
    assert play(fault_from=10, observe_waiting=False).terminated
    with pytest.raises(InputError, match=r"KeyError.*observe_waiting=false"):
        play(fault_from=10)


def test_a_run_that_is_told_not_to_never_observes_a_waiting_player(caplog):
    options = "fault=raises,observe_waiting=false"
    assert MappoConfig(env=ODD, env_options=options, sides="0,0,0").spec.takes_turns
    assert not caplog.text


@pytest.mark.parametrize(("name", "value"), [(ODD, "yes"), ("pettingzoo/classic.rps_v2", True)])
def test_the_option_is_refused_where_it_means_nothing(name, value):
    with pytest.raises(InputError, match="observe_waiting"):
        make(name, observe_waiting=value)

"""The strong preset: its inputs, its bids, its search, and its runs."""

import jax
import numpy as np
import pytest

from jaxmarl_envs import doudizhu as ddz
from jaxmarl_envs.doudizhu.bid_notation import parse_auction
from jaxmarl_envs.doudizhu.transcript import Game
from jaxmarl_port import STRONG_POLICY, DmcConfig, Split, evaluate, load_policy, train
from jaxmarl_port.learners.dmc import inputs
from jaxmarl_port.learners.dmc.bidding import BIDS, bid_estimates, bid_frames
from jaxmarl_port.learners.dmc.search import sample_game
from jaxmarl_port.storage.checkpoint import Checkpoints
from jaxmarl_port.xla.platforms import VMAP_SWITCH

TINY = {"preset": "strong", "bidding": "mixed", "tables": 16, "width": 8, "state_width": 8}
TINY |= {"frames": 48 * 40, "eval_every": 20, "eval_episodes": 2, "final_episodes": 2}
TINY |= {"layers": 2, "seeds": 1, "n_devices": 1, "schedule_updates": 40}


@pytest.fixture(scope="module")
def policy():
    return load_policy(STRONG_POLICY)


def batch_of(tree):
    return jax.tree.map(lambda x: np.asarray(x)[None], tree)


def test_fields_keep_their_bits_across_words():
    rng, widths = np.random.default_rng(0), (15, 13, 19, 1, 16, 9)
    bits = [rng.integers(0, 2, (5, width)) for width in widths]
    numbers = [x @ (1 << np.arange(x.shape[1])) for x in bits]
    floats = jax.jit(lambda *x: inputs.as_floats(list(map(inputs.Field, x, widths))))(*numbers)
    assert floats.tolist() == np.pad(np.hstack(bits), [(0, 0), (0, 96 - 73)]).tolist()


def test_a_pass_counts_only_against_an_enemy():
    # Down lets the landlord's 9 and KK go, and its teammate's 3 and 44. Up lets only KK go.
    history = ["9", "", "T", "", "", "3", "", "", "44", "KK", "", ""]
    position = batch_of(ddz.parse_position("34567789TJJQQAA2B", history))
    fields = jax.jit(lambda x: [field.bits for field in inputs.relative_state(x)])(position)
    lowest = [int(fields[n][0]).bit_count() for n in (-11, -10, -2, -1)]
    assert lowest == [len("9TJQKA2BR"), len("KA2"), 0, len("KA2")]


def test_a_bid_is_learned_from_what_its_speaker_knew(policy):
    auction = parse_auction("rob", ["pass", "call", "rob", "pass", "x2", "pass", "x4"], "345")
    hands = np.array(
        [
            ddz.parse_cards(x)
            for x in ("333444555666777BR", "6788889999TTTTJJJ", "JQQQQKKKKAAAA2222")
        ]
    )
    frames = jax.jit(bid_frames)(auction._replace(hands=hands), np.array([1.0, 2.0, 3.0]), True)
    assert frames.points.tolist() == [1, 2, 3, 2, 3, 1, 2]
    assert frames.valid.all()

    # Before each bid, put other cards everywhere but in the speaker's hand and the shown kitty.
    speakers = (frames.points - 1).astype(int)
    others = np.where(np.eye(3, dtype=bool)[speakers][..., None], hands, np.roll(hands, 1, axis=0))
    kitty = np.array([ddz.parse_cards("KKK" if turn < 4 else "345") for turn in range(7)])
    estimate = jax.jit(lambda auctions: bid_estimates(policy.params[BIDS], auctions)[0])
    before = estimate(frames.auction)
    np.testing.assert_array_equal(
        estimate(frames.auction._replace(hands=others, kitty=kitty)), before
    )
    assert (estimate(frames.auction._replace(hands=others[:, ::-1])) != before).any()


def test_sampled_games_fit_all_that_is_known():
    position = ddz.parse_position("33556789TJQKA22BR", ["44", ""])
    contract = ddz.Contract(ddz.parse_cards("4KK"), np.zeros(3, np.uint8), np.ones(2, np.int32))
    keys = jax.random.split(jax.random.key(0), 2000)
    games = jax.device_get(
        jax.jit(jax.vmap(sample_game, (None, None, 0)))(position, contract, keys)
    )
    assert (games.hands.sum(axis=2) == [18, 17, 17]).all()
    assert (games.hands[:, 2] == position.hand).all()
    assert (games.hands[:, :2].sum(axis=1) == position.unseen).all()
    known = ddz.parse_cards("KK")  # the kitty's 4 may have been played
    assert (games.hands[:, 0].min(axis=0) == known).all()
    free = np.asarray(position.unseen) - known
    np.testing.assert_allclose(games.hands[:, 1].mean(axis=0), free * 17 / 33, atol=0.07)


@pytest.mark.slow
def test_hidden_cards_change_no_choice_and_search_changes_some(policy):
    def turns(state):
        while not state.finished:
            yield state
            state = step(state, bare(batch_of(state.position), None, state.seat)[0])

    step, bare, searching = map(jax.jit, (ddz.step, policy.player, policy.with_search().player))
    changed = 0
    for number in range(10):
        for state in turns(ddz.start(ddz.deal(jax.random.key(number)))):
            other = jax.jit(sample_game)(state.position, None, jax.random.key(1))
            both = jax.tree.map(lambda *x: np.stack(x), state, other)
            first, second = searching(both.position, None, state.seat).tolist()
            plain = bare(both.position, None, state.seat).tolist()
            assert (first, plain[0]) == (second, plain[1])
            assert ddz.is_legal(state.position, first)
            changed += first != plain[0]
        if changed:
            break
    assert changed


@pytest.mark.slow
def test_search_takes_a_certain_win_and_plays_a_deal_with_bids(policy):
    history = ["3456789TJQKA", "", "", "4", "", ""]
    auction = {"bidding": "points", "bids": "3", "kitty": "222"}
    best, second, *_ = policy.with_search().advise("32222BR", history, **auction)
    assert best.win_chance == 1 > second.win_chance
    game = Game(jax.random.key(3), "points")
    game.play("3")
    while not game.finished:
        game.play(policy.with_search().advise(**game.information_state)[0].move)
    assert sum(game.points) == 0 != game.points[0]


@pytest.mark.parametrize(
    "options",
    [
        {"hand_shape": True, "kept_cards": False, "bidding": "points"},
        {"shared_network": True, "lstm_width": 4, "state_width": 4, "td_lambda": 0.5},
        {"win_head": True, "skip_forced": True, "objective": "logadp"},
    ],
)
@pytest.mark.slow
def test_each_part_traces_without_the_others(options):
    learner = DmcConfig(tables=8, width=8, layers=1, **options).make_learner(Split())
    state = jax.eval_shape(learner.init, jax.random.key(0))
    after, metrics = jax.eval_shape(learner.update, state)
    assert after.params == state.params
    assert {f"loss_{name}" for name in state.params} < metrics.keys()


def arrays_of(out, **changes):
    train(DmcConfig(**TINY | changes, out=out), quiet=True)
    return Checkpoints(out / "checkpoints").load_latest().arrays


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    """With Adam, as Muon would magnify the rounding of so few frames."""
    return arrays_of(tmp_path_factory.mktemp("strong"), optimizer="adam")


@pytest.mark.slow
def test_resume_is_exact(straight, tmp_path):
    arrays_of(tmp_path, optimizer="adam", frames=48 * 23)
    np.testing.assert_equal(arrays_of(tmp_path, optimizer="adam", resume=True), straight)


@pytest.mark.slow
def test_two_devices_with_an_accelerators_programs_agree_with_one(straight, tmp_path, monkeypatch):
    monkeypatch.setenv(VMAP_SWITCH, "1")
    shared = arrays_of(tmp_path, optimizer="adam", n_devices=2)
    for name, array in straight.items():  # so the games and the bids are the same
        np.testing.assert_allclose(shared[name], array, rtol=1e-3, atol=1e-3, err_msg=name)


@pytest.mark.slow
@pytest.mark.optimised
def test_the_strong_policy_beats_the_shipped_one():
    assert evaluate(STRONG_POLICY, opponent="shipped", episodes=500)["final"]["wp"][0] > 0.6

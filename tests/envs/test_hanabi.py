"""Hanabi beside OpenSpiel's and jaxmarl's, from the same decks and actions."""

import itertools
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from jaxmarl_envs import InputError, check_env, make, random_action
from jaxmarl_envs.from_jaxmarl.games import find_factory
from jaxmarl_envs.hanabi import cards
from jaxmarl_envs.hanabi.observation import recolouring
from jaxmarl_envs.hanabi.tiny import Round
from tests.hanabi import game_of, played

SMALL = {"colors": 2, "hand_size": 2, "max_information_tokens": 3, "max_life_tokens": 1}
slow, learning = pytest.mark.slow, pytest.mark.learning


def assert_reached_the_rare_events(env, games):
    last = jax.tree.map(lambda x: x[:, -1], games.tables)
    move = games.tables.last_move
    events = {
        "a perfect game": last.played == env.rules.all_kinds,
        "points lost with the last life": (last.lives == 0) & (last.played != 0),
        "the last round's end": (last.turns_left == 0) & (last.lives > 0),
        "a 5 that returns a token": move.gains == 3,
        "a 5 with all the tokens": (move.gains == 1) & (move.card & cards.FIVES != 0),
        "no tokens": games.tables.tokens == 0,
        "three of a kind discarded": last.discards[:, 2] != 0,
        "a short hand": games.tables.hands[..., -1] == 0,
    }
    assert games.steps.terminated[:, -1].all()
    assert [name for name, happened in events.items() if not happened.any()] == []


@pytest.mark.parametrize(
    ("size", "episodes"),
    [
        (2, 200),
        pytest.param("small", 1000, marks=slow),
        *(pytest.param(players, 100, marks=slow) for players in (3, 4, 5)),
        *(pytest.param(players, 1000, marks=learning) for players in (2, 3, 4, 5)),
    ],
)
def test_it_plays_as_open_spiel(size, episodes):
    env, games = game_of(size), played(size, episodes)
    theirs = pyspiel.load_game("hanabi", SMALL if size == "small" else {"players": size})
    assert env.action_space.n == theirs.num_distinct_actions()
    seats = range(env.n_agents)
    for episode, length in enumerate(games.lengths):
        state, deck = theirs.new_initial_state(), iter(games.deck(episode))
        steps, returns = jax.tree.map(lambda x, at=episode: x[at], games.steps), np.zeros(1)
        for time in range(length + 1):
            while state.is_chance_node():
                state.apply_action(next(deck))
            assert steps.obs[time].tolist() == [state.observation_tensor(seat) for seat in seats]
            assert steps.reward[time].tolist() == (state.returns() - returns).tolist()
            assert steps.terminated[time] == state.is_terminal()
            assert steps.alive[time].tolist() == [seat == state.current_player() for seat in seats]
            legal = [np.flatnonzero(mask).tolist() for mask in steps.action_mask[time]]
            assert legal == [state.legal_actions(seat) or [0] for seat in seats]
            if time < length:
                returns = np.array(state.returns())
                state.apply_action(games.actions[episode, time, state.current_player()])
    assert_reached_the_rare_events(env, games)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.optimised
@pytest.mark.parametrize(
    "players", [pytest.param(2, marks=slow), *(pytest.param(n, marks=learning) for n in (3, 4, 5))]
)
def test_with_beliefs_it_plays_as_jaxmarl(players):
    jaxmarl = find_factory("hanabi") and pytest.importorskip("jaxmarl")
    env, games = game_of(players, "beliefs"), played.__wrapped__(players, 1000, "beliefs")
    theirs = jaxmarl.make("hanabi", num_agents=players)

    def by_agent(values):
        return jnp.stack([values[agent] for agent in theirs.agents])

    @jax.jit
    @jax.vmap
    def advance(state, action):
        actions = dict(zip(theirs.agents, action, strict=True))
        obs, state, reward, done, _ = theirs.step_env(jax.random.key(0), state, actions)
        masks = by_agent(theirs.get_legal_moves(state))
        return state, (by_agent(obs), masks, by_agent(reward), done["__all__"])

    decks = np.stack(np.divmod([games.deck(episode) for episode in range(1000)], 5), axis=-1)
    obs, state = jax.jit(jax.vmap(theirs.reset_from_deck_of_pairs))(decks)
    assert_allclose(games.steps.obs[:, 0], by_agent(obs).swapaxes(0, 1), atol=1e-6)
    for time in range(1, games.lengths.max() + 1):
        state, shown = advance(state, games.actions[:, time - 1])
        goes_on = time <= games.lengths
        obs, masks, reward, done = (np.asarray(x)[goes_on] for x in shown)
        ours = jax.tree.map(lambda x, at=(goes_on, time): x[at], games.steps)
        assert_array_equal(ours.terminated, done)
        assert_array_equal(ours.reward, reward)
        assert_array_equal(ours.action_mask[ours.alive], masks[ours.alive][:, :-1])
        assert_array_equal(ours.alive[~done], masks[~done, :, -1] == 0)  # its action for waiting
        # Unlike OpenSpiel, jaxmarl draws one more card after a move that ends the game early.
        is_alike = ~done | (games.top_cards[goes_on, time - 1] == 0)
        assert_allclose(ours.obs[is_alike], obs[is_alike], atol=1e-6)
    assert_reached_the_rare_events(env, games)


def test_tiny_hanabi_is_open_spiels_in_every_episode():
    env, theirs = make("hanabi/tiny"), pyspiel.load_game("tiny_hanabi")
    step = jax.jit(env.step)
    for *held, first, second in itertools.product(range(2), range(2), range(3), range(3)):
        ours, state = Round(jnp.array(held), jnp.full(2, -1)), theirs.new_initial_state()
        for card in held:
            state.apply_action(card)
        for action in (first, second):
            ours, shown = step(ours, jnp.array([first, second]), jax.random.key(0))
            state.apply_action(action)
            assert shown.obs.tolist() == [state.observation_tensor(seat) for seat in (0, 1)]
            assert shown.reward.tolist() == state.returns()
            assert shown.terminated == state.is_terminal()
            legal = [np.flatnonzero(mask).tolist() for mask in shown.action_mask]
            assert legal == [state.legal_actions(seat) or [0] for seat in (0, 1)]
    deals, first = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), 1000))
    assert chisquare(np.bincount(deals.cards @ np.array([2, 1]))).pvalue > 0.01
    assert_array_equal(first.obs, np.eye(8)[deals.cards])


def test_every_order_of_the_deck_is_as_likely():
    """Any one card, and any two, come as often as from a shuffled deck."""
    rules, n = make("hanabi/small").rules, 20_000

    def deal_and_draw(keys):
        table = rules.start(rules.deal(keys[0]))
        return jnp.append(table.hands.ravel(), rules.draw(table, keys[1]))

    dealt = jax.jit(jax.vmap(deal_and_draw))(jax.random.split(jax.random.key(0), (n, 2)))
    kinds = np.log2(dealt).round().astype(int)
    ways = (np.outer(rules.copies, rules.copies) - np.diag(rules.copies)).ravel()
    for one, other in itertools.combinations(kinds.T, 2):
        counts = np.bincount(rules.kinds * one + other, minlength=len(ways))
        assert not counts[ways == 0].any()
        assert chisquare(counts[ways > 0], n * ways[ways > 0] / ways.sum()).pvalue > 1e-3


def test_each_card_of_a_deck_has_one_place():
    copies = np.random.default_rng(0).integers(0, 4, 25)
    deck = cards.as_set(copies > np.arange(3)[:, None])
    found = cards.nth_card(deck, jnp.arange(copies.sum()))
    assert_array_equal(found, 1 << np.repeat(np.arange(25), copies))


@pytest.mark.parametrize(
    ("size", "episodes"),
    [(2, 200), pytest.param(4, 100, marks=slow), pytest.param("small", 1000, marks=slow)],
)
def test_a_recoloured_deck_gives_the_symmetrys_view(size, episodes):
    env, games = game_of(size), played(size, episodes)
    games = jax.tree.map(lambda x: x[:40], games)
    colours = env.rules.colours

    def replay(order, hands, actions, top_cards):
        symmetry = recolouring(env.rules, order)

        def recoloured(card):
            return sum((card >> 5 * order[c] & cards.RED) << 5 * c for c in range(colours))

        def turn(table, now):
            return env.play(table, jnp.argsort(symmetry.actions)[now[0]], recoloured(now[1]))

        return symmetry, jax.lax.scan(turn, env.start(recoloured(hands))[0], (actions, top_cards))[
            1
        ]

    orders = np.random.default_rng(0).permuted(np.tile(np.arange(colours), (40, 1)), axis=1)
    arguments = orders, games.tables.hands[:, 0], games.actions, games.top_cards
    symmetry, seen = jax.jit(jax.vmap(replay))(*arguments)
    real = jax.tree.map(lambda x: x[:, 1:], games.steps)
    assert (seen.obs != real.obs).any()
    assert_array_equal(seen.obs, np.take_along_axis(real.obs, symmetry.obs[:, None, None], -1))
    masks = np.take_along_axis(real.action_mask, symmetry.actions[:, None, None], -1)
    assert_array_equal(seen.action_mask, masks)
    assert_array_equal(seen.reward, real.reward)


def test_every_order_of_the_colours_is_drawn_as_often():
    drawn = jax.jit(jax.vmap(make("hanabi").draw_symmetry))(
        jax.random.split(jax.random.key(0), 2400)
    )
    counts = Counter(map(tuple, drawn.actions.tolist()))
    assert len(counts) == 120
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_the_scores_tell_how_a_game_ended():
    env, games = game_of(2), played(2, 200)
    scores = jax.vmap(env.scores)(jax.tree.map(lambda x: x[:, -1], games.tables))
    returns = games.steps.reward[:, :, 0].sum(axis=1)
    assert_array_equal(scores["perfect"], returns == 25)
    last_move = games.tables.last_move
    misplays = (last_move.kind == 1) & (last_move.gains == 0)
    is_played = np.arange(env.max_steps + 1) <= games.lengths[:, None]
    assert_array_equal(scores["out_of_lives"], (misplays & is_played).sum(axis=1) == 3)
    assert not returns[scores["out_of_lives"] == 1].any()


def test_the_global_state_is_what_the_mover_sees_and_holds():
    steps = played(2, 200).steps
    states, obs = steps.global_state[~steps.done], steps.obs[~steps.done]
    moves = steps.alive[~steps.done]
    assert_array_equal(states, np.hstack([obs[moves], obs[~moves][:, :125]]))


def test_the_longest_game_fills_max_steps():
    env = make("hanabi")

    def stall(now, key):
        table, step = now
        last_legal = env.action_space.n - 1 - step.action_mask[:, ::-1].argmax(axis=-1)
        after = env.step(table, jnp.where(table.tokens > 0, last_legal, 0), key)
        return after, after[1].terminated

    keys = jax.random.split(jax.random.key(0), env.max_steps)
    ended = jax.jit(lambda: jax.lax.scan(stall, env.reset(keys[0]), keys)[1])()
    assert ended.tolist() == [False] * 88 + [True]


def test_an_illegal_move_plays_the_oldest_card():
    env, key = make("hanabi"), jax.random.key(0)
    table, first = jax.jit(env.reset)(key)
    illegal = [-1, 20, *np.flatnonzero(~first.action_mask[0])]
    assert max(illegal[2:]) >= 10
    actions = np.array([5, *illegal])[:, None].repeat(2, axis=1)
    obs = jax.jit(jax.vmap(env.step, (None, 0, None)))(table, actions, key)[1].obs
    assert (obs == obs[0]).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("hanabi", {}),
        ("hanabi/tiny", {}),
        pytest.param("hanabi", {"players": 5, "knowledge": "beliefs"}, marks=slow),
        pytest.param("hanabi/small", {}, marks=slow),
    ],
)
def test_it_passes_check_env(name, options):
    check_env(make(name, **options))


@pytest.mark.parametrize("name", ["hanabi", "hanabi/tiny"])
def test_a_step_keeps_every_type_with_64_bits(name):
    env = make(name, **{"knowledge": "beliefs"} if name == "hanabi" else {})
    with jax.enable_x64(True):
        first = jax.eval_shape(env.reset, key := jax.random.key(0))
        second = jax.eval_shape(env.step, first[0], jnp.zeros(2, jnp.int32), key)
    assert jax.tree.map(lambda x: x.dtype, first) == jax.tree.map(lambda x: x.dtype, second)
    assert (first[1].obs.dtype, first[1].reward.dtype) == (env.observation_space.dtype, np.float32)


def test_a_replay_shows_every_move():
    env, games = game_of(2), played(2, 200)
    for episode in (0, 1):
        times = range(games.lengths[episode] + 1)
        tables = [jax.tree.map(lambda x, at=(episode, t): x[at], games.tables) for t in times]
        frames = np.stack([env.render(table) for table in tables])
        assert (frames.dtype, frames.shape[-1]) == (np.uint8, 3)
        assert np.diff(frames, axis=0).any(axis=(1, 2, 3)).all()

    tiny, key = make("hanabi/tiny"), jax.random.key(0)
    state, first = tiny.reset(key)
    after = tiny.step(state, random_action(tiny.action_space, first.action_mask, key), key)[0]
    assert (tiny.render(state) != tiny.render(after)).any()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hanabi", {"players": 1}, "players must be a whole number of at least 2"),
        ("hanabi", {"players": 6}, "players must be at most 5"),
        ("hanabi", {"knowledge": "belief"}, "Did you mean beliefs"),
        ("hanabi/small", {"players": 3}, "has no option players"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        make(name, **options)

"""`--encoder hanabi`, beside a count of the cards one by one."""

from collections import Counter
from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxmarl_envs import InputError
from jaxmarl_envs.hanabi.observation import sections
from jaxmarl_port import IppoConfig, MappoConfig, MatConfig, PqnConfig, train
from jaxmarl_port.acting.actor import Observation, hears_for
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.core.learner import Split
from jaxmarl_port.networks.hanabi import HintsByCard, encode_cards, read_cards
from jaxmarl_port.xla.trees import add_axis
from tests.hanabi import game_of, played

SIZES = [(2, 200), pytest.param(4, 100, marks=pytest.mark.slow)]
SIZES += [pytest.param("small", 1000, marks=pytest.mark.slow)]


def some_turns(size, episodes, *knowledge):
    """Tables and steps, [N, ...], from every style of play."""
    games = played(size, episodes, *knowledge)
    episode, time = np.nonzero(~games.steps.terminated[: episodes // 8])
    return jax.tree.map(lambda x: x[episode[::3], time[::3]], (games.tables, games.steps))


def listed(*sets):
    return [divmod(kind, 5) for x in np.ravel(sets) for kind in range(25) if x >> kind & 1]


def counted_by_hand(table, viewer):
    """`Reading.own`, `others` and the others' part of `shown`, from the table itself."""
    seats = np.roll(np.arange(len(table.hands)), -viewer)[1:]
    seen, own = Counter(listed(table.hands[seats])), Counter(listed(table.hands[viewer]))
    unseen = Counter(listed(table.deck)) + own
    height = Counter(colour for colour, _ in listed(table.played))
    hinted = listed(table.hands[seats][table.told[seats] != 0])

    def roles(colour, rank):
        left = [(unseen + seen)[colour, below] for below in range(height[colour], rank + 1)]
        useless, ahead = not left or 0 in left, rank - height[colour]
        follows_a_hinted = ahead == 1 and (colour, rank - 1) in hinted
        fates = [ahead == 0, useless, not useless and left[-1] == 1, ahead == 1, ahead == 2]
        in_hands = [(colour, rank) in hinted, follows_a_hinted, seen[colour, rank] > 1]
        return [*fates, *in_hands, *(rank == np.arange(5))]

    def chances(possible, copies):
        candidates = [roles(*card) for card in copies.elements() if card in listed(possible)]
        return np.mean(candidates, axis=0) if candidates else np.zeros(13)

    return (
        [chances(possible, unseen) for possible in (*table.possible[viewer], -1)],
        [chances(possible, unseen + seen) for possible in table.possible[seats].ravel()],
        [chances(card, seen) for card in table.hands[seats].ravel()],
    )


@pytest.mark.parametrize(("size", "episodes"), SIZES)
def test_the_chances_are_those_of_a_count_of_the_cards(size, episodes):
    tables, steps = jax.tree.map(lambda x: x[::5], some_turns(size, episodes))
    found = jax.device_get(jax.jit(partial(read_cards, game_of(size).rules))(steps.obs[:, 1]))
    for turn in range(len(steps.obs)):
        own, others, shown = counted_by_hand(jax.tree.map(lambda x, at=turn: x[at], tables), 1)
        assert_allclose(found.own[turn], own, atol=1e-6)
        assert_allclose(found.others[turn], others, atol=1e-6)
        assert_array_equal(found.shown[turn, :-1], shown)
    assert found.others.any(axis=(0, 1)).all()


def test_only_the_global_state_shows_the_movers_cards():
    rules, steps = game_of(2).rules, some_turns(2, 200)[1]
    read = jax.jit(partial(read_cards, rules))
    of_state, of_partner = read(steps.global_state), read(steps.obs[~steps.alive])
    assert_array_equal(of_state.shown[:, -5:, :5], of_partner.shown[:, :5, :5])
    assert_array_equal(of_state.shown[:, :-5], read(steps.obs[steps.alive]).shown)


@pytest.mark.slow
def test_beliefs_give_the_same_chances_as_bits():
    read = jax.jit(partial(read_cards, game_of(2).rules))
    of_bits, of_beliefs = (read(some_turns(2, 200, *x)[1].obs[:, 0]) for x in ((), ["beliefs"]))
    jax.tree.map(assert_array_equal, of_bits, of_beliefs)


@pytest.mark.parametrize(("size", "episodes"), SIZES)
def test_a_hint_gets_the_mean_output_of_the_cards_that_it_touches(size, episodes):
    rules, obs = game_of(size).rules, some_turns(size, episodes)[1].obs[:, 0]
    n_own, hints = 2 * rules.hand_size, HintsByCard(rules, obs)
    outputs = np.random.default_rng(0).normal(size=(len(obs), hints.n_outputs))
    found = jax.jit(hints.to_actions)(outputs)
    hands = obs[:, sections(rules)["hands"]].reshape(
        len(obs), -1, rules.hand_size, rules.colours, 5
    )
    by_card = outputs[:, n_own:].reshape(len(obs), 2, *hands.shape[1:3])
    expected = [outputs[:, :n_own]]
    for kind, touches in enumerate((hands.sum(axis=-1), hands.sum(axis=-2))):
        totals = np.einsum("nph,nphk->npk", by_card[:, kind], touches)
        expected.append((totals / touches.sum(axis=2).clip(1)).reshape(len(obs), -1))
    assert_allclose(found, np.hstack(expected), atol=1e-5)


@pytest.mark.parametrize("config", [IppoConfig, pytest.param(PqnConfig, marks=pytest.mark.slow)])
def test_every_order_of_the_colours_gives_the_same_play(config):
    options = {"gain": 1.0} if config is IppoConfig else {"epsilon": 0.5}
    algorithm = config(env="hanabi", width=8, **options).make_learner(Split()).algorithm
    params, steps = jax.jit(algorithm.init)(jax.random.key(0)).params, some_turns(2, 200)[1]
    symmetry = game_of(2).draw_symmetry(jax.random.key(1))
    assert (symmetry.actions != np.arange(20)).sum() > 2

    @jax.jit
    def chances(obs, mask):
        return algorithm.actor.probabilities(params, (), Observation(obs, None, mask, steps.alive))[
            1
        ]

    plain = np.asarray(chances(steps.obs, steps.action_mask))
    recoloured = chances(steps.obs[..., symmetry.obs], steps.action_mask[..., symmetry.actions])
    assert_allclose(recoloured, plain[..., symmetry.actions], atol=1e-6)
    assert plain[steps.alive][:, 10:15].std(axis=1).max() > 0.05


def test_the_features_tell_most_turns_apart():
    obs = np.unique(some_turns(2, 200)[1].obs[:, 0], axis=0)
    features = np.asarray(jax.jit(partial(encode_cards, game_of(2).rules))(obs))
    assert features.min() == 0
    assert features.max() == 1
    assert len(np.unique(features, axis=0)) > 0.99 * len(obs)


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (IppoConfig, {"env": "hanabi/tiny"}, "needs the observations and the actions of hanabi"),
        (PqnConfig, {"env": "switch"}, "needs the observations and the actions of hanabi"),
        (MappoConfig, {"critic": "agent"}, "cannot go with --standardize-inputs or --critic"),
        (IppoConfig, {"standardize_inputs": True}, "cannot go with --standardize-inputs"),
        (MatConfig, {}, "names no colour"),
    ],
)
def test_what_it_cannot_read_is_refused(config, options, message):
    with pytest.raises(InputError, match=message):
        config(**{"env": "hanabi", "encoder": "hanabi"} | options).make_learner(Split())


@pytest.mark.parametrize("options", [{"critic": "agent"}, {"standardize_inputs": True}])
def test_the_presets_leave_it_out_where_it_would_be_refused(options):
    assert MappoConfig(env="hanabi").encoder == "hanabi"
    assert MappoConfig(env="hanabi", **options).encoder == "auto"


@pytest.mark.learning
@pytest.mark.optimised
def test_a_few_minutes_of_the_default_preset_score_twenty(tmp_path):
    run = train(IppoConfig(env="hanabi", steps=10**7, n_devices=1, out=tmp_path), quiet=True)
    assert run.summary["final"]["eval_return"][0] > 20


@pytest.mark.parametrize(("channel", "is_shown"), [({}, False), ({"channel": "broadcast"}, True)])
def test_by_default_mat_does_not_see_the_movers_cards(channel, is_shown):
    config = MatConfig(env="hanabi/small", **channel)
    game, team = config.task.env, config.make_algorithm(config.spec, Split()).actor
    noise = np.random.default_rng(0).normal
    shapes = jax.eval_shape(team.init, jax.random.key(0))
    params = jax.tree.map(lambda x: np.float32(noise(0, 0.3, x.shape)), shapes)

    @jax.jit
    def movers_log_prob(hands):
        state, step = game.start(hands)
        hears = hears_for(team, game)
        seen = observe(add_axis(step), False)._replace(hears=hears and hears(state)[None])
        keys = jax.random.split(jax.random.key(0), 1)
        return team.act(params, (), seen, keys, greedy=True)[2].log_prob[0, 0]

    one, other = (movers_log_prob(np.array([own, [4, 64]])) for own in ([1, 1], [16, 512]))
    assert (one != other) == is_shown

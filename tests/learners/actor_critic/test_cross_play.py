"""Beside other weights, a talking agent or a MAT gets what those really said, saw and did."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box

from jaxmarl_port import (
    CommNetConfig,
    Ic3NetConfig,
    InputError,
    MappoConfig,
    MatConfig,
    TarMacConfig,
)
from jaxmarl_port.acting.actor import Observation
from jaxmarl_port.acting.pools import actor_of
from jaxmarl_port.acting.seats import OPPONENT, OWN, PARTNER, Cast, Players, RandomPlay, Seats
from jaxmarl_port.cli import main
from jaxmarl_port.learners.actor_critic.team import as_inputs
from jaxmarl_port.xla.trees import add_axis, take
from tests.learners import games
from tests.learners.actor_critic.test_channels import ACROSS, SMALL, WITHIN, A
from tests.learners.actor_critic.test_in_turn import score
from tests.processes import ROOT

slow = pytest.mark.slow
T, B = 3, 24
BOTH = {"rounds": 1, "gru_layers": 1}


@dataclass(frozen=True)
class Chatter(games.Walk):
    def hears(self, state):
        return ~jnp.eye(A, k=1, dtype=bool)


@dataclass(frozen=True)
class Steering(games.Walk):
    action_space = Box(2.0, 6.0, (4,))


def team_of(config, game=None, **options):
    return actor_of(games.config_on(game or Chatter(), config, **SMALL | options))


def weights_of(team, *seeds):
    """[seeds, ...], large enough for every input to matter."""
    shapes = jax.eval_shape(team.init, jax.random.key(0))

    def draw(seed):
        generator = np.random.default_rng(seed)

        def of_array(path, like):
            mean, deviation = {"kernel": (0, 0.7), "scale": (1, 0.1)}.get(path[-1].key, (0, 0.1))
            return np.float32(generator.normal(mean, deviation, like.shape))

        return jax.tree.map_with_path(of_array, shapes)

    return jax.tree.map(lambda *x: np.stack(x), *map(draw, seeds))


def random_steps(with_hears=True):
    """[T, B, ...]"""
    generator = np.random.default_rng(0)
    obs, alive = np.float32(generator.normal(size=(T, B, A, 3))), generator.random((T, B, A)) < 0.8
    hears = generator.random((T, B, A, A)) < 0.7 if with_hears else None
    return Observation(obs, None, np.ones((T, B, A, 4), bool), alive, hears)


@partial(jax.jit, static_argnums=0)
def play(actor, params, steps):
    """Greedy actions and the extras, [T, B, ...]."""

    def act(carry, seen):
        keys = jax.random.split(jax.random.key(0), B)
        carry, *results = actor.act(params, carry, seen, keys, greedy=True)
        return carry, results

    return jax.lax.scan(act, actor.initial_carry(B), steps)[1]


def seat(team, sides, lineups, **pools):
    pools = {role: [players] for role, players in pools.items()}
    return Seats(team, team.spec.action_space, sides, lineups, pools)


def random_player(team):
    return Players(RandomPlay(team.spec.action_space), 1, (), greedy=False)


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (CommNetConfig, {"rounds": 2}),
        pytest.param(Ic3NetConfig, BOTH, marks=slow),
        pytest.param(TarMacConfig, ACROSS | {"channel": "broadcast"}, marks=slow),
        pytest.param(MatConfig, {}, marks=slow),
        pytest.param(MatConfig, {"game": Steering()}, marks=slow),
    ],
)
def test_a_partner_drawn_with_the_same_weights_plays_as_in_self_play(config, options):
    team = team_of(config, **options)
    pool, steps = weights_of(team, 0, 1), random_steps(team.obeys_hears)
    lineups = [[OWN, PARTNER, OWN], [PARTNER, OWN, PARTNER]]
    seats = seat(team, (0, 0, 0), lineups, partner=Players(team, 2, pool, greedy=True))
    alone, sample = play(team, take(pool, 0), steps)
    action, seated = play(seats, Cast(take(pool, 0)), steps)

    is_twin = np.asarray(seated.drawn[PARTNER] == 0)[..., None]
    np.testing.assert_allclose(action[is_twin & steps.alive], alone[is_twin & steps.alive], 2e-4)
    moved = abs(seated.extras.log_prob - sample.log_prob)
    moved += abs(seated.extras.action - sample.action).sum(axis=-1)
    counts = seated.is_own & steps.alive
    assert moved[counts & is_twin].max() < 1e-3
    assert moved[counts & ~is_twin].max() > 1e-2


def worked_by_hand(form, weights, obs, alive):
    """The greedy action and its log-probability, for each of two agents with `weights` its own."""

    def dense(layer, x):
        return x @ layer["kernel"] + layer.get("bias", 0)

    def only(tree):
        return tree if "kernel" in tree else only(*tree.values())

    def log_softmax(logits):
        return logits - np.log(np.exp(logits).sum())

    x = [np.tanh(dense(only(w["encoder"]), seen)) for w, seen in zip(weights, obs, strict=True)]
    gates = [np.array([-np.inf, 0])] * 2
    if form == "gate":
        gates = [log_softmax(dense(only(weights[a]["gate"]), x[a])) for a in (0, 1)]
    h = x
    for n in (0, 1):
        channels = [w["rounds"][f"Channel_{n}"] for w in weights]
        if form == "attention":
            offered = np.array([dense(channels[a]["query_key_value"], h[a]) for a in (0, 1)])
            query, key, value = np.split(offered, [16, 32], axis=1)
            heard = [np.exp(log_softmax(key[alive] @ q / 4)) @ value[alive] for q in query]
        else:
            heard = [alive[other] * gates[other].argmax() * h[other] for other in (1, 0)]
        own = [dense(weights[a]["rounds"][f"Dense_{n}"], h[a]) for a in (0, 1)]
        h = [np.tanh(x[a] + own[a] + dense(channels[a]["heard"], heard[a])) for a in (0, 1)]
    policies = [log_softmax(dense(only(weights[a]["policy"]), h[a])) for a in (0, 1)]
    return [(policies[a].argmax(), policies[a].max() + gates[a].max()) for a in (0, 1)]


@pytest.mark.parametrize(
    "config",
    [Ic3NetConfig, pytest.param(CommNetConfig, marks=slow), pytest.param(TarMacConfig, marks=slow)],
)
def test_rivals_hear_each_others_own_messages_and_nothing_of_a_player_without_a_channel(config):
    plain = {"layer_norm": False, "input_norm": False, "standardize_inputs": False}
    team = team_of(config, games.Walk(), rounds=2, **plain)
    both, steps = weights_of(team, 0, 1), random_steps(with_hears=False)
    pools = {OPPONENT: Players(team, 1, take(both, [1]), True), PARTNER: random_player(team)}
    seats = seat(team, (0, 1, 0), [[OWN, OPPONENT, PARTNER]], **pools)
    action, seated = jax.device_get(play(seats, Cast(take(both, 0)), steps))

    for t, b, a in np.argwhere(steps.alive[..., :2]):
        weights, seen = (take(both, 0), take(both, 1)), take((steps.obs, steps.alive), (t, b))
        expected = worked_by_hand(team.config.talk.form, weights, *take(seen, slice(2)))[a]
        assert action[t, b, a] == expected[0]
        if a == 0:
            assert seated.extras.log_prob[t, b, a] == pytest.approx(expected[1], abs=1e-4)


@slow
def test_mat_decodes_after_its_partners_real_action_whatever_the_method():
    team = team_of(MatConfig, Steering())
    params, steps = take(weights_of(team, 0), 0), random_steps(with_hears=False)
    seats = seat(team, (0, 0, 0), [[PARTNER, OWN, OWN]], partner=random_player(team))
    action, seated = play(seats, Cast(params), steps)

    before = seated.extras.action.at[:, :, 0].set((action[:, :, 0] - 4) / 2)
    memory, done = add_axis(team.blank_memory(B)), np.zeros((T, B), bool)
    policy = jax.jit(team.unroll)(params, as_inputs(steps), memory, done, before).policy
    expected = np.clip(4 + 2 * policy.mean, 2, 6)
    np.testing.assert_allclose(action[:, :, 1:], expected[:, :, 1:], atol=1e-3)


@slow
def test_mat_reads_no_rival_even_one_that_it_plays_itself():
    team = team_of(MatConfig, Steering())
    both, steps = weights_of(team, 0, 1), random_steps(with_hears=False)
    rivals = Players(team, 1, take(both, [1]), greedy=True)
    seats = seat(team, (0, 1, 2), [[OPPONENT, OWN, OPPONENT]], opponent=rivals)
    usual = play(seats, Cast(take(both, 0)), steps)[0]
    for agent in np.eye(A, dtype=bool):
        action = play(seats, Cast(take(both, 0)), steps._replace(obs=steps.obs + agent[:, None]))[0]
        np.testing.assert_array_equal((action != usual).any(axis=(0, 1, 3)), agent)


@pytest.mark.learning
def test_mat_learns_to_name_a_random_partners_bit():
    options = {"width": 16, "steps": 3e4, "partner": "random"}
    assert score(MatConfig, "matrix/swap", **options) == pytest.approx(0.75, abs=0.03)  # blind, 0.5


@slow
@pytest.mark.parametrize(("config", "options"), [(Ic3NetConfig, BOTH), (MatConfig, {})])
def test_learning_replays_what_frozen_partners_said_and_did_as_constants(config, options):
    sizes = {"n_envs": 8, "rollout": 6, "partner": "past", "pool_size": 1}
    learner = games.make_learner(Chatter(), config, **SMALL | options, **sizes)
    params, *_ = pool = [take(weights_of(learner.algorithm.team, n), 0) for n in range(3)]

    @jax.jit
    def replay():
        start = learner.init(jax.random.key(0))
        league = start.league._replace(past=jax.tree.map(lambda *x: jnp.stack(x), *pool[1:]))
        after, played = learner.collect(start._replace(params=params, league=league))
        batch = learner.league.seats.for_learning(played)
        sequences = learner.algorithm.prepare(after.algorithm_state, batch)[1]

        def loss(advantage, log_prob):
            changed = sequences._replace(advantage=advantage, log_prob=log_prob)
            return learner.algorithm.loss(params, changed)

        slopes = jax.grad(loss, (0, 1), has_aux=True)(sequences.advantage, sequences.log_prob)
        return played, batch.observation, sequences.inputs.alive, *slopes

    played, seen, counts, slopes, metrics = replay()
    assert metrics["approx_kl"] < 1e-9
    assert played.done[:-1].any()
    time = seen.obs[..., 2].max(axis=-1, keepdims=True)  # which the policy's own seat is shown
    alive = (time % 2 == 0) | (np.arange(A) < 2)
    np.testing.assert_array_equal(seen.alive, alive & ~seen.frozen)
    for slope in slopes:
        np.testing.assert_array_equal(slope != 0, counts)
    assert len(seen.heard) == (0 if config is MatConfig else 2)
    for sent in seen.heard:
        np.testing.assert_array_equal(sent.seats, alive & seen.frozen)


@pytest.mark.parametrize(
    ("config", "options", "theirs"),
    [
        (Ic3NetConfig, WITHIN, "gated states of 8 numbers"),
        (TarMacConfig, WITHIN, "keys of 16 numbers and values of 32"),
        (CommNetConfig, WITHIN | {"width": 4}, "states of 4 numbers"),
        (CommNetConfig, {"rounds": 2}, "states of 8 numbers, with --rounds 2"),
        (CommNetConfig, ACROSS, "states of 8 numbers, with --rounds 0 and a GRU"),
    ],
)
def test_channels_that_cannot_be_joined_are_refused(config, options, theirs):
    other = Players(team_of(config, **options), 1, None, greedy=True, name="runs/b")
    message = rf"commnet and {config.method} \(runs/b\) cannot hear .* second sends {theirs}"
    with pytest.raises(InputError, match=message):
        seat(team_of(CommNetConfig, **WITHIN), (0, 0, 0), [[OWN, PARTNER, OWN]], partner=other)


def test_a_stored_partner_with_another_channel_is_refused_by_name(tmp_path, capsys):
    stored = ROOT / "tests/released/format-1/tarmac"
    flags = "--env", "mpe/simple_reference", "--partner", stored, "--out", tmp_path / "run"
    assert main(["train", "ic3net", *map(str, flags)]) == 2
    assert f"ic3net and tarmac ({stored}) cannot hear each other" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_match_of_two_channels_is_refused_by_name(tmp_path, capsys):
    runs = [str(ROOT / "tests/released/format-1" / name) for name in ("ic3net", "tarmac")]
    assert main(["match", *runs, "--out", str(tmp_path / "match.png")]) == 2
    error = capsys.readouterr().err
    assert all(x in error for x in (*runs, "ic3net and tarmac cannot hear each other"))


def test_unlike_channels_may_share_a_pool_if_the_policy_has_none():
    unlike = [Players(team_of(x), 1, None, greedy=True) for x in (CommNetConfig, TarMacConfig)]
    for team in (team_of(MappoConfig), team_of(CommNetConfig, silent=True)):
        space, lineups = team.spec.action_space, [[OWN, PARTNER, PARTNER]]
        assert Seats(team, space, (0, 0, 0), lineups, {PARTNER: unlike}).obeys_hears

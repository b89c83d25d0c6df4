"""Self-play in games that take turns."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import MappoConfig, rl, train
from jaxmarl_port.cli import main
from jaxmarl_port.rl.returns import values_while_waiting
from tests.learners import games
from tests.learners.turn_games import Relay

pytest.importorskip("pettingzoo")

GAME = "pettingzoo/classic.tictactoe"


def test_a_waiting_player_holds_its_last_value_less_what_it_was_paid_since():
    value, reward, moves = jnp.array([[5, 99, 99, 99, 7], [1, 0, 2, 0, 0], [1, 0, 0, 0, 1.0]])
    done = jnp.array([0, 0, 1, 0, 0], bool)[:, None]
    held = values_while_waiting(*(x[:, None, None] for x in (value, reward, moves > 0)), done)
    assert list(held.ravel()) == [4, 4, 2, 0, 7]


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        *((x, "learns for one team") for x in ("vdn", "qmix", "happo")),
        *((x, "nobody would hear the mover") for x in ("commnet", "ic3net", "tarmac")),
    ],
)
def test_a_method_that_cannot_learn_them_is_refused(method, reason, capsys, tmp_path):
    assert main(["train", method, "--env", GAME, "--out", str(tmp_path / "run")]) == 2
    assert reason in capsys.readouterr().err


@pytest.mark.parametrize(("rollout", "gamma"), [(12, 0.9), (8, 1.0)])
def test_a_mover_is_credited_with_the_pay_of_its_partners_turns(rollout, gamma):
    """With true values for movers and wild ones for the rest, the returns are the true values."""
    options = {"gamma": gamma, "gae_lambda": 0.5, "value_norm": False, "width": 2, "layers": 1}
    learner = games.make_learner(Relay(), n_envs=4, rollout=rollout, **options)
    to_come = [sum(gamma**k * pay for k, pay in enumerate(range(t + 1, 7))) for t in range(7)]

    def value(seen):
        return jnp.where(seen.alive, seen.obs @ jnp.array(to_come), 1e3)

    @jax.jit
    def prepared(key):
        state, batch = learner.collect(learner.init(key))
        ppo, now = learner.algorithm, value(batch.observation)
        values = ppo.values(state.algorithm_state, batch, batch.terminated)
        values = values._replace(now=now, next=value(batch.next_observation))
        batch = batch._replace(extras=batch.extras._replace(values=values))
        steps = ppo.prepare(state.algorithm_state, batch)[1]
        expected, moves = rl.chunk((now, batch.observation.alive), learner.config.sequence_length)
        return steps, expected, moves

    steps, expected, moves = prepared(jax.random.key(0))
    assert (steps.policy_mask == moves).all()
    assert (steps.value_mask == moves).all()
    np.testing.assert_allclose(steps.targets["critic_value"][moves], expected[moves], rtol=1e-5)


def play_and_match(folder, capsys, episodes, **options):
    run = train(MappoConfig(env=GAME, n_devices=1, out=folder, **options), quiet=True)
    flags = ["--checkpoint", "all", "--episodes", str(episodes), "--json"]
    assert main(["match", str(folder), *flags]) == 0
    return run.summary["final"]["win_rate"][0], json.loads(capsys.readouterr().out)["ratings"]


@pytest.mark.slow
def test_a_short_run_beats_its_own_first_weights(tmp_path, capsys):
    options = {"steps": 10_000, "keep": 1000, "final_episodes": 200}
    win_rate, (first, last) = play_and_match(tmp_path, capsys, 128, **options)
    assert win_rate > 0.6  # random play wins 0.436
    assert last > first + 50


@pytest.mark.learning
@pytest.mark.parametrize("seed", range(3))
def test_tic_tac_toe_is_learnt(seed, tmp_path, capsys):
    options = {"steps": 100_000, "keep": 25, "final_episodes": 2000, "seed": seed}
    win_rate, (first, *later) = play_and_match(tmp_path, capsys, 256, **options)
    assert win_rate >= 0.8
    assert np.min(later) > first

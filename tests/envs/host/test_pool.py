"""The pool and the bridge, with real workers."""

import contextlib
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import psutil
import pytest
from gymnasium.spaces import Box, MultiBinary, MultiDiscrete

from jaxmarl_envs import EngineError, HostBatch, InputError, Pool
from jaxmarl_envs.host.actions import check_actions
from jaxmarl_envs.host.bridge import first_seeds, restart_seeds
from tests.envs.host.games import Echo, EchoEngine, have_ended

STAY = np.zeros((3, 2), int)


@pytest.fixture(scope="module")
def pool():
    with Pool(Echo(), 3, workers=2) as pool:
        yield pool


def test_the_bridge_gives_what_the_engine_gives_directly_across_episode_ends(pool):
    batch, length = HostBatch(pool), 40
    keys = jax.random.split(jax.random.key(0), (1 + length, 3))
    actions = np.random.default_rng(0).integers(3, size=(length, 3, 2))

    def play():
        state, first = batch.reset(keys[0])
        return first, jax.lax.scan(lambda s, x: batch.step(s, *x), state, (actions, keys[1:]))[1]

    first, (outcome, upcoming) = jax.device_get(batch.run(jax.jit(play)))
    seeds = np.asarray([first_seeds(keys[0]), *jax.vmap(restart_seeds)(keys[1:])])
    for game in range(3):
        engine, age = EchoEngine(Echo(), 1), 0
        assert (engine.reset([0], seeds[0, [game]], True).obs == first.obs[game]).all()
        for t in range(length):
            report, age = engine.step([0], actions[t, [game]]), age + 1
            np.testing.assert_allclose(outcome.obs[t, game], report.obs[0], rtol=1e-6)
            assert (outcome.reward[t, game] == report.reward).all()
            assert outcome.terminated[t, game] == report.terminated[0]
            assert outcome.truncated[t, game] == (age == 6 and not report.terminated[0])
            if outcome.done[t, game]:
                report, age = engine.reset([0], seeds[1 + t, [game]], False), 0
            np.testing.assert_allclose(upcoming.obs[t, game], report.obs[0], rtol=1e-6)
    assert outcome.terminated.any()
    assert outcome.truncated.any()
    assert (outcome.global_state == outcome.obs.reshape(length, 3, 8)).all()


def test_a_step_is_a_copy_and_idle_games_stand_still(pool):
    first = pool.reset([1, 2, 3])
    pool.advance(STAY, [4, 5, 6], active=np.array([False, True, False]))
    assert not first.obs[..., 3].any()
    assert (pool.read().upcoming.obs[[0, 2]] == first.obs[[0, 2]]).all()
    assert pool.read().outcome.obs[1, :, 3] == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (STAY[:2], r"of shape \[3, 2\]"),
        (STAY + 0.7, "must be integers"),
        (STAY - 1, r"-1 of agent 0 in game 0 is outside Discrete\(4\)"),
        ([[0, 0], [0, 0], [0, 99]], "99 of agent 1 in game 2"),
        (STAY + 3, "outside its action_mask"),
    ],
)
def test_a_bad_action_reaches_no_engine(pool, action, message):
    pool.reset([1, 2, 3])
    with pytest.raises(InputError, match=message):
        pool.step(action, [0, 0, 0])
    assert pool.step(STAY, [0, 0, 0]).outcome.obs[..., 3] == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("space", "mask", "good", "bad"),
    [
        (Box(-1, 1, (2,)), [1, 1], [1.0, -1.0], [np.nan, 0]),
        (Box(-1, 1, (2,)), [1, 1], [0, 0], [0, 1.01]),
        (MultiDiscrete([2, 3]), [1, 1, 1, 1, 1], [1, 2], [2, 1]),
        (MultiDiscrete([2, 3]), [1, 1, 0, 1, 1], [0, 1], [0, 0]),
        (MultiBinary(2), [1, 0], [1, 0], [0, 1]),
    ],
)
def test_every_kind_of_action_is_checked(space, mask, good, bad):
    limits = np.array([[mask]], bool), np.ones((1, 1), bool), np.arange(1)
    assert check_actions(space, [[good]], *limits).tolist() == [[good]]
    with pytest.raises(InputError, match="is outside"):
        check_actions(space, [[bad]], *limits)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"raised ValueError: the ball burst \(.*games.py, line"),
        ("exit", "raised SystemExit: no such scenario"),
        ("die", r"died of signal 6 \(Aborted\)"),
        ("hang", "hung past the deadline"),
    ],
)
def test_a_fault_comes_through_the_bridge_and_leaves_no_process(fault, message, caplog):
    before = set(psutil.Process().children(recursive=True))
    with Pool(Echo(fault=fault), 3, deadline=1.0 if fault == "hang" else 60) as pool:
        batch, keys = HostBatch(pool), jax.random.split(jax.random.key(0), 3)
        pool.reset([1, 2, 3])
        with pytest.raises(EngineError, match=f"The engine of games 0 to 2 {message}"):
            batch.run(jax.jit(lambda: [batch.step((), STAY, keys) for _ in range(2)]))
        started = set(psutil.Process().children(recursive=True)) - before
    assert started or fault == "die"
    assert have_ended(started)
    assert not caplog.records


def test_an_engine_that_cannot_start_says_why():
    with pytest.raises(EngineError, match="RuntimeError: no licence"):
        Pool(Echo(fault="start"), 2, workers=2)


def test_a_closed_pool_refuses_work():
    with Pool(Echo(), 1) as pool, pytest.raises(InputError, match="Reset the pool"):
        pool.step(STAY[:1], [0])
    with pytest.raises(InputError, match="closed"):
        pool.reset([0])


@pytest.mark.slow
def test_a_killed_owner_takes_even_a_hung_worker_and_its_children_along():
    code = (
        "from jaxmarl_envs import Pool; from tests.envs.host.games import Echo\n"
        "pool = Pool(Echo(fault='hang'), 2, workers=2); pool.reset([1, 2])\n"
        "pool.step([[0, 0]] * 2, [0, 0])"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[3]) as owner:
        try:
            hung = []
            while len(hung) < 2:  # a worker starts a child just before it hangs
                assert owner.poll() is None
                with contextlib.suppress(psutil.NoSuchProcess):
                    hung = [one for one in psutil.Process(owner.pid).children() if one.children()]
            family = psutil.Process(owner.pid).children(recursive=True)
            mapped = [entry.path for entry in hung[0].memory_maps()]
        finally:
            owner.kill()
    assert have_ended(family)
    assert any(path.startswith("/memfd:jaxmarl-shared") for path in mapped)  # which has no name
    assert not any("jaxlib" in path or path.startswith("/dev/shm") for path in mapped)

"""Numbers that a game reports at each step, and columns that a run gains."""

import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import Pool, check_env, make
from jaxmarl_port import InputError, train
from jaxmarl_port.storage.metrics import read_metrics
from tests.learners.reporting import ReportsOnDevice
from tests.learners.test_conformance import arrays, run
from tests.learners.twins import OnDevice
from tests.released.rows import assert_goes_on_from
from tests.toy import ToyConfig, ToyLearner

GAMES = "tests.learners.reporting"


def assert_reported(trained):
    """Each episode has 4 steps, and the rollouts between two rows hold whole ones."""
    columns = read_metrics(trained.folder / "metrics.csv")
    assert columns["game_time"].tolist() == [2.5] * 4
    assert columns["game_last_time"].tolist() == [4] * 4
    return columns


def test_a_device_game_reports_and_trains_as_it_would_have(tmp_path):
    plain, reporting = (
        run("vdn", tmp_path / name, env=f"{GAMES}:{name}", rollout=10)
        for name in ("SilentOnDevice", "ReportsOnDevice")
    )
    assert_reported(reporting)
    without, ours = arrays(plain), arrays(reporting)
    assert ours.keys() - without.keys() == {"totals/game_time", "totals/game_last_time"}
    for name, array in without.items():
        np.testing.assert_allclose(ours[name], array, rtol=1e-4, atol=1e-6, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("schedule", ["sync", "overlap"])
def test_a_host_game_reports(tmp_path, schedule):
    game = f"{GAMES}:ReportsOnHost"
    assert_reported(run("hts", tmp_path, env=game, rollout=10, schedule=schedule, workers=2))


@pytest.mark.slow
def test_dial_counts_only_the_steps_of_an_episode(tmp_path, monkeypatch):
    monkeypatch.setattr(OnDevice, "step_metrics", ReportsOnDevice.step_metrics, raising=False)
    trained = run("dial", tmp_path, env="tests.learners.twins:OnDevice")
    columns = read_metrics(trained.folder / "metrics.csv")
    assert columns["game_last_time"].tolist() == [4] * 4
    # With a share p of long episodes, the mean is (3 + 7p) / (2 + 2p). It has 8 in an update.
    means = [(3 + 7 * p) / (2 + 2 * p) for p in np.arange(9) / 8]
    of_two = np.add.outer(means, means).ravel() / 2
    assert all(np.isclose(of_two, mean, atol=1e-5).any() for mean in columns["game_time"])


def test_gymnasium_reports_the_named_entries_of_its_info():
    with Pool(make(f"gymnasium/{GAMES}:Reports-v0"), 1) as pool:
        pool.reset([0])
        for time in range(1, 5):
            pool.step([[0]], [0])
            expected = {"time": [time], "last_time": [4 if time == 4 else np.nan]}
            np.testing.assert_equal(pool.step_metrics_in(pool.memory), expected)


@pytest.mark.parametrize(
    ("reported", "refusal"),
    [
        ({"speed": jnp.ones(2)}, "must return a dict of scalars"),
        ({"a,b": jnp.ones(())}, "has the name 'a,b'"),
    ],
)
def test_what_cannot_be_a_column_is_refused(reported, refusal):
    game = ReportsOnDevice()
    game.step_metrics = lambda state: reported
    with pytest.raises(InputError, match=refusal):
        check_env(game)


class Gaining(ToyLearner):
    def update(self, state):
        state, metrics = super().update(state)
        return state, {"loss": metrics["loss"], "gained": jnp.float32(state.update)}


@pytest.mark.parametrize("debug", [False, True])
def test_a_resumed_run_gains_a_column_even_after_a_kill(tmp_path, monkeypatch, caplog, debug):
    folder, stored = tmp_path / "run", tmp_path / "stored.csv"
    options = {"seeds": 1, "eval_every": 2, "final_episodes": 4, "out": folder, "resume": True}
    train(ToyConfig(**options, updates=4), quiet=True)
    stored.write_bytes((folder / "metrics.csv").read_bytes())
    saved = {path: path.read_bytes() for path in (folder / "checkpoints").iterdir()}
    monkeypatch.setattr(ToyConfig, "make_learner", lambda self, split: Gaining(self, split))
    for _ in range(2):
        train(ToyConfig(**options, updates=8, debug=debug, accept_changes=True), quiet=True)
        assert_goes_on_from(stored, folder / "metrics.csv")
        columns = read_metrics(folder / "metrics.csv")
        np.testing.assert_equal(columns["gained"], [np.nan, np.nan, 5.5, 7.5])
        np.testing.assert_equal(columns["even_update"], [2, 4, np.nan, np.nan])
        # As if it had been killed with the wider rows written, and no checkpoint of them.
        for path in [folder / "summary.json", *(folder / "checkpoints").iterdir()]:
            path.unlink()
        for path, content in saved.items():
            path.write_bytes(content)
    assert "is kept as" not in caplog.text

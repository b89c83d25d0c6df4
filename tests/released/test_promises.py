"""What has been released keeps working. Add to the files beside this one, and change none."""

import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

from jaxmarl_port import DialConfig, DmcConfig, InputError, Split, train
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.runner.programs import starting_run
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.runner.scoring import run_evaluation
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.migrations import former_array_names
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.storage.trees import from_named_arrays
from tests.released.rows import assert_goes_on_from

HERE = Path(__file__).parent
BUDGETS = {"dial": "updates", "dmc": "frames"}
stored_runs = pytest.mark.parametrize(
    "folder", sorted(HERE.glob("format-*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)


def open_run(folder):
    """Its game's name is repeated, as a user does to allow importing a `module:name`."""
    env = json.loads((folder / "config.json").read_text()).get("env")
    return StoredRun.open(folder, config_class, env=env if ":" in str(env) else None)


@stored_runs
def test_a_stored_state_fits_todays_learner_whole(folder):
    run = open_run(folder)
    learner = run.config.make_learner(Split())

    def start(key):
        state = learner.init(key)
        if not hasattr(learner, "update"):
            rollout = jax.tree.map(jnp.zeros_like, learner.rollout_shapes())
            return starting_run(state, learner.learn(state, rollout)[1])._replace(games=None)
        return starting_run(state, learner.update(state)[1])

    template = jax.eval_shape(start, jax.random.key(0))
    latest = run.folder.open_checkpoints().load_latest()
    arrays = latest.renamed(former_array_names(run.config)).arrays
    first_seed = {name: arrays[name][0, ...] for name in arrays if not name.startswith("best/")}
    # A metric may be newer than the run, and a resume starts its total afresh.
    logged = {name: x for name, x in template.totals.items() if f"totals/{name}" in arrays}
    template = template._replace(totals=logged)
    assert len(jax.tree.leaves(from_named_arrays(first_seed, template))) == len(first_seed)


@pytest.mark.slow
@stored_runs
def test_a_stored_run_scores_as_it_did_and_trains_on(folder, tmp_path):
    run = open_run(folder)
    summary = json.loads((folder / "summary.json").read_text())
    returns = run_evaluation(run, None, {})["final"]["eval_return"]
    assert returns == pytest.approx(summary["final"]["eval_return"], abs=1e-3)

    options, budget = run.config.as_json(), BUDGETS.get(run.config.method, "steps")
    copy = shutil.copytree(folder, tmp_path / "run")
    longer = options | {budget: 2 * options[budget], "out": copy, "resume": True}
    longer["sweep"] = run.config.sweep  # as JSON, it has the names that its labels have
    resumed = train(type(run.config)(**longer), quiet=True)
    assert (resumed.summary["updates"], resumed.summary["failed"]) == (2 * summary["updates"], [])
    assert_goes_on_from(folder / "metrics.csv", copy / "metrics.csv")


def test_the_same_command_resumes_a_run_of_the_earlier_preset_for_four_prisoners():
    folder = RunFolder(HERE / "former-presets" / "dial-fast-4")
    command = DialConfig(preset="fast", n_agents=4, out=folder.path, resume=True)
    resumed = reconcile(command, folder)
    assert (command.layers, resumed.layers, resumed.lr) == (1, 2, 1e-3)


def test_the_same_command_resumes_a_dmc_run_that_logged_no_returns():
    folder = RunFolder(HERE / "format-1" / "dmc")
    sizes = {"tables": 2, "width": 2, "layers": 1, "eval_every": 20, "eval_episodes": 8}
    command = DmcConfig(**sizes, final_episodes=16, out=folder.path, resume=True)
    assert (command.log_returns, reconcile(command, folder).log_returns) == (True, False)


def test_the_same_command_resumes_a_run_of_an_earlier_preset():
    folder = RunFolder(HERE / "former-presets" / "dial-fast")
    command = {"preset": "fast", "out": folder.path, "resume": True}
    assert DialConfig(**command).width != 64
    assert reconcile(DialConfig(**command), folder).width == 64
    with pytest.raises(InputError, match=r": --lr is 0\.5 but was 0\.001\. Give"):
        reconcile(DialConfig(lr=0.5, **command), folder)

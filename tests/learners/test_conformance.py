"""What every method promises."""

import jax
import numpy as np
import pytest

from jaxmarl_port import AlgorithmConfig, Split, evaluate, train
from jaxmarl_port.core.methods import METHODS, config_class
from jaxmarl_port.runner.backend import require_one_program
from jaxmarl_port.runner.swept import SweptLearner
from jaxmarl_port.storage.checkpoint import Checkpoints
from jaxmarl_port.storage.metrics import read_metrics
from jaxmarl_port.xla.platforms import VMAP_SWITCH

COMMON = {"seeds": 2, "n_devices": 1, "eval_every": 2, "eval_episodes": 4, "final_episodes": 64}
COMMON |= {"schedule_updates": 200, "width": 8, "lr": 0.01}
# Rollouts end in the middle of episodes, so a resume needs the games and every memory.
ACTING = {"env": "tests.learners.twins:OnDevice", "n_envs": 8, "rollout": 5, "greedy": True}
ACTOR_CRITIC = ACTING | {"epochs": 2, "minibatches": 2, "layers": 1, "agent_id": True}
REPLAY = ACTING | {"buffer_size": 120, "batch_size": 8, "gradient_steps": 2, "learning_starts": 80}
REPLAY |= {"target_every": 4, "epsilon_decay_share": 0.3, "gamma": 0.5}
CONTINUOUS = ACTING | {"env": "tests.learners.twins:ContinuousOnDevice", "gamma": 0.5, "layers": 1}
CONTINUOUS |= {"buffer_size": 120, "batch_size": 32, "gradient_steps": 4, "learning_starts": 80}
CONTINUOUS |= {"critic_lr": 0.01, "tau": 0.1, "return_steps": 2}
TINY = {
    "dial": {"batch_size": 8},
    "dmc": {"tables": 32, "rounds": 20, "lstm_width": 4, "lr": 1e-3, "final_episodes": 4},
    # A critic with memory sees that a long episode never terminates. Its value must not swamp all.
    # So many games give the GRU enough sequences for the CPU's own kernel.
    "mappo": ACTOR_CRITIC | {"gru_layers": 1, "popart": True, "n_envs": 96, "gamma": 0.5},
    "ippo": ACTOR_CRITIC | {"share_params": False, "agent_id": False, "critic_head": "q"},
    "hts": ACTOR_CRITIC | {"critic": "agent"},
    "mmd": ACTOR_CRITIC
    | {"magnet": 0.3, "magnet_updates": 3, "barrier": 0.01, "anneal_entropy_to": 0.1},
    "happo": ACTING | {"epochs": 2, "minibatches": 2, "gru_layers": 1, "gamma": 0.5},
    "mat": ACTOR_CRITIC | {"heads": 2, "width": 16, "lr": 3e-3, "n_envs": 16, "gamma": 0.5},
    "commnet": ACTOR_CRITIC | {"rounds": 1},
    "ic3net": ACTOR_CRITIC | {"rounds": 1, "gru_layers": 1, "gamma": 0.5},
    "tarmac": ACTOR_CRITIC | {"rounds": 1, "key_width": 4, "message_width": 4},
    "iql": REPLAY | {"chunk": 1, "dueling": True},
    "vdn": REPLAY | {"chunk": 5, "optimizer": "radam", "gradient_steps": 4},  # RAdam starts slowly
    "qmix": REPLAY | {"chunk": 5, "gru_layers": 1, "mixer_width": 4, "hypernet_width": 8},
    "pqn": ACTING | {"epochs": 2, "minibatches": 2, "epsilon_decay_share": 0.3, "gamma": 0.5},
    "masac": CONTINUOUS | {"teammates": "in_turn", "alpha": 0.02},
    "maddpg": CONTINUOUS | {"algo": "matd3", "critic": "agent"},
}
# These differ from IC3Net or MASAC only in a network or a loss, where the runner does not look.
ON_ANOTHERS_PATH = ("commnet", "tarmac", "maddpg")
BUDGETS = {"dial": "updates", "dmc": "frames"}
# The options that learn, the score, and a mark that neither random play nor silence reaches.
LEARNING = {
    "dial": ({"preset": "fast", "updates": 400, "final_episodes": 4000}, "normalized_return", 0.85),
    "dmc": ({"objective": "wp", "frames": 3e5, "final_episodes": 200, "seeds": 1}, "wp", 0.75),
}


def run(method, out, updates=4, **options):
    config, options = config_class(method), COMMON | TINY[method] | options
    options["out"] = out
    budget = updates * (1 if method == "dial" else config(**options).steps_per_update)
    return train(config(**options, **{BUDGETS.get(method, "steps"): budget}), quiet=True)


def arrays(trained):
    return Checkpoints(trained.folder / "checkpoints").load_latest().arrays


def assert_close(trained, plain, rows=slice(None), plain_rows=slice(None)):
    ours, expected = (read_metrics(each.folder / "metrics.csv") for each in (trained, plain))
    for name, column in expected.items():
        np.testing.assert_allclose(ours[name][rows], column[plain_rows], 2e-3, 1e-4, err_msg=name)


def sweep_of(method):
    """Its last setting is the plain run's."""
    lr = (COMMON | TINY[method])["lr"]
    others = TINY[method].keys() & {
        "gamma",
        "epsilon_decay_share",
        "target_every",
        "learning_starts",
    }
    return {"lr": [lr / 10, lr]} | {name: [TINY[method][name]] for name in sorted(others)}


def cases(methods):
    return [pytest.param(name, marks=() if name == "vdn" else pytest.mark.slow) for name in methods]


@pytest.fixture(scope="module", params=cases(m for m in METHODS if m not in ON_ANOTHERS_PATH))
def method(request):
    return request.param


@pytest.fixture(scope="module")
def plain(method, tmp_path_factory):
    return run(method, tmp_path_factory.mktemp(method))


def test_eval_repeats_the_summary_and_seeds_differ(plain):
    assert evaluate(plain.folder)["final"] == plain.summary["final"]
    assert len(set(read_metrics(plain.folder / "metrics.csv")["loss"])) == 4


def test_a_resumed_run_equals_an_unbroken_one(method, plain, tmp_path):
    run(method, tmp_path, updates=2)
    resumed = run(method, tmp_path, resume=True)
    np.testing.assert_equal(arrays(resumed), arrays(plain))
    assert (tmp_path / "metrics.csv").read_bytes() == (plain.folder / "metrics.csv").read_bytes()


def test_a_seed_split_over_two_devices_equals_one(method, plain, tmp_path):
    shared = run(method, tmp_path, seeds=1, n_devices=2)
    assert shared.summary["n_devices"] == 2
    assert_close(shared, plain, plain_rows=slice(0, None, 2))


@pytest.mark.slow
def test_a_sweeps_setting_is_its_plain_run(method, plain, tmp_path):
    swept = run(method, tmp_path, sweep=sweep_of(method))
    assert_close(swept, plain, rows=[2, 3, 6, 7])
    assert len(set(read_metrics(tmp_path / "metrics.csv")["loss"][4:])) == 4


@pytest.mark.slow
def test_an_accelerators_programs_agree_with_the_cpus(method, plain, tmp_path, monkeypatch):
    monkeypatch.setenv(VMAP_SWITCH, "1")
    assert_close(run(method, tmp_path), plain)


def test_the_host_trains_as_the_device_does(method, plain, tmp_path):
    if not issubclass(config_class(method), AlgorithmConfig):
        pytest.skip("It runs its own environment.")
    env = TINY[method]["env"].replace("OnDevice", "OnHost")
    on_host = run(method, tmp_path, env=env, seeds=1, workers=1)
    assert_close(on_host, plain, plain_rows=slice(0, None, 2))


@pytest.mark.parametrize("method", cases(ON_ANOTHERS_PATH))
def test_a_sweep_traces_and_its_option_reaches_the_update(method):
    config = config_class(method)(**COMMON | TINY[method], sweep=sweep_of(method))
    require_one_program(config.make_learner(Split()), config)
    learner = SweptLearner(config, Split(), ["lr"])
    state = jax.eval_shape(learner.init, jax.random.key(0), lr=0.1)
    traced = jax.make_jaxpr(lambda lr, state: learner.update(state, lr=lr))(0.1, state).jaxpr
    assert any(given is traced.invars[0] for step in traced.eqns for given in step.invars)


@pytest.mark.parametrize(
    "method",
    [
        *cases(name for name in METHODS if name not in LEARNING),
        *(pytest.param(name, marks=[pytest.mark.slow, pytest.mark.optimised]) for name in LEARNING),
    ],
)
def test_a_small_game_is_learnt(method, tmp_path):
    if method in LEARNING:
        options, score, mark = LEARNING[method]
        config = config_class(method)(**{"seeds": 2, "n_devices": 1} | options, out=tmp_path)
        assert min(train(config, quiet=True).summary["final"][score]) > mark
        return
    # Critics that recall only the last few actions lose the slope that holds an actor in place.
    is_continuous = "tau" in TINY[method]
    buffer = {"buffer_size": 8000} if is_continuous else {}
    final = run(method, tmp_path, updates=200, width=32, lr=3e-3, **buffer).summary["final"]
    # An episode of 2 steps can pay 2, and one of 4 steps 3.5.
    best = 2 + 0.75 * (np.array(final["episode_length"]) - 2)
    np.testing.assert_allclose(final["eval_return"], best, atol=0.1 if is_continuous else 1e-5)

"""Each `--preset paper` against its authors' code."""

import json

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import (
    HappoConfig,
    HtsConfig,
    InputError,
    IppoConfig,
    MappoConfig,
    MatConfig,
    Split,
)
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder
from tests.processes import ROOT

# marlbenchmark/on-policy at de66d7a. Its options' defaults, from onpolicy/config.py:
ON_POLICY = {"width": 64, "layers": 2, "gru_layers": 1, "activation": "relu", "gain": 0.01}
ON_POLICY |= {"init": "orthogonal", "value_norm": True, "popart": False}
ON_POLICY |= {"clip": 0.2, "value_clip": 0.2, "entropy": 0.01, "value_weight": 1, "huber": 10}
ON_POLICY |= {"gamma": 0.99, "gae_lambda": 0.95, "max_grad_norm": 10, "anneal_to": 1}
ON_POLICY |= {"lr": 5e-4, "share_params": True, "proper_time_limits": False, "mask_dead": "all"}
# What all of scripts/train_mpe_scripts have. The variant is envs/mpe.
MPE = {"n_envs": 128, "rollout": 25, "epochs": 15, "minibatches": 1, "lr": 7e-4}
MPE |= {"critic": "central", "env_options": "variant='paper'"}
# What all of scripts/train_football_scripts have. Sharing the reward is train_football.py's
# default, and the critic's input is envs/football/Football_Env.py's.
FOOTBALL = {"steps": 25e6, "n_envs": 50, "rollout": 200, "chunk": 10, "epochs": 15}
FOOTBALL |= {"minibatches": 2, "team_reward": True, "critic": "local", "greedy": True}
LONG = {"steps": 50e6, "rollout": 1000}


def football(players, **own):
    options = f"observation='simple115v2',players={players},rewards='checkpoints'"
    return FOOTBALL | {"env_options": options} | own


SCRIPTS = {
    "train_mpe_spread.sh": (
        "mpe/simple_spread",
        MPE | {"steps": 20e6, "epochs": 10, "activation": "tanh"},
    ),
    # The ratios are those of algorithms/utils/act.py.
    "train_mpe_reference.sh": ("mpe/simple_reference", MPE | {"steps": 3e6, "component_ratios": 1}),
    "train_mpe_comm.sh": ("mpe/simple_speaker_listener", MPE | {"steps": 2e6, "share_params": 0}),
    "train_football_3v1.sh": ("football/academy_3_vs_1_with_keeper", football(3)),
    "train_football_ca_easy.sh": ("football/academy_counterattack_easy", football(4)),
    "train_football_ca_hard.sh": ("football/academy_counterattack_hard", football(4, **LONG)),
    "train_football_corner.sh": ("football/academy_corner", football(10, **LONG)),
    "train_football_rp.sh": ("football/academy_pass_and_shoot_with_keeper", football(2)),
    "train_football_rps.sh": ("football/academy_run_pass_and_shoot_with_keeper", football(2)),
}

# IouJenLiu/HTS-RL at 7972340: scripts/run_ours_*.sh, then a2c_ppo_acktr/arguments.py and model.py.
HTS = {"steps": 5e6, "n_envs": 16, "rollout": 128, "epochs": 2, "minibatches": 8, "lr": 3.43e-4}
HTS |= {"anneal_to": 0, "clip": 0.08, "gamma": 0.993, "entropy": 0.003, "max_grad_norm": 0.64}
HTS |= {"gae_lambda": 0.95, "value_weight": 0.5, "proper_time_limits": False, "gru_layers": 0}
HTS |= {"shared_trunk": True, "width": 512, "schedule": "overlap"}
HTS |= {"lagged_values": True}  # learner.py

# PKU-MARL/HARL: tuned_configs/football/*/happo, and harl/envs/football/football_env.py.
HARL = {"steps": 25e6, "n_envs": 50, "rollout": 200, "epochs": 15, "minibatches": 2, "width": 64}
HARL |= {"lr": 5e-4, "anneal_to": 0, "clip": 0.2, "gru_layers": 0, "proper_time_limits": False}
# PKU-MARL/Multi-Agent-Transformer: scripts/train_football.sh, train_smac.sh and config.py.
MAT = {"steps": 1e7, "minibatches": 1, "lr": 5e-4, "clip": 0.05, "proper_time_limits": False}
MAT_FOOTBALL = {"n_envs": 20, "rollout": 200, "epochs": 10, "max_grad_norm": 0.5}
MAT_SMAC = {"n_envs": 32, "rollout": 100, "epochs": 15, "mask_dead": "policy", "agent_id": True}


def assert_has(config, expected):
    values = config.as_json()
    assert {name: values[name] for name in expected} == expected


@pytest.mark.parametrize("script", SCRIPTS)
def test_mappo(script):
    env, own = SCRIPTS[script]
    assert_has(MappoConfig(preset="paper", env=env), ON_POLICY | own)
    assert_has(IppoConfig(preset="paper", env=env), ON_POLICY | own | {"critic": "local"})


@pytest.mark.parametrize(
    ("given", "own"),
    [
        ({}, {"env_options": "rewards='checkpoints',stacked=True"}),
        ({"env_options": "players=2"}, {"share_params": False}),  # main.py has a policy for each
        # a2c_ppo_acktr/envs.py uses baselines' wrap_deepmind.
        ({"env": "atari/Pong"}, {"env_options": "clip_rewards=True,episodic_life=True"}),
    ],
)
def test_hts(given, own):
    if "env" in given:
        pytest.importorskip("envpool")
    assert_has(HtsConfig(preset="paper", **given), HTS | own)


@pytest.mark.parametrize(
    ("scenario", "players", "own"),
    [
        ("academy_3_vs_1_with_keeper", 3, {}),
        ("academy_counterattack_easy", 4, {}),
        ("academy_counterattack_hard", 4, LONG),
        ("academy_pass_and_shoot_with_keeper", 2, {"gru_layers": 1, "chunk": 10}),
        ("academy_run_pass_and_shoot_with_keeper", 2, {"anneal_to": 1}),
        ("academy_corner", 11, {}),
        ("5_vs_5", 4, {}),
    ],
)
def test_happo_and_mat_on_football(scenario, players, own):
    options = f"observation='simple115v2',players={players},rewards="
    happo, mat = (c(preset="paper", env=f"football/{scenario}") for c in (HappoConfig, MatConfig))
    assert_has(happo, HARL | own | {"env_options": options + "'checkpoints'"})
    assert_has(mat, MAT | MAT_FOOTBALL | {"mask_dead": "none", "env_options": options + "'mat'"})
    assert happo.task.spec.n_agents == mat.task.spec.n_agents == players


def test_mat_on_other_games():
    assert_has(MatConfig(preset="paper", env="matrix/swap"), MAT | MAT_SMAC | {"max_std": None})


@pytest.mark.parametrize("config", [HappoConfig, MatConfig])
def test_the_deviation_is_half_a_sigmoid_that_starts_at_1(config):
    made = config(preset="paper", env_options="continuous_actions=true", width=4, layers=1)
    team = made.make_algorithm(made.task.spec, Split()).team
    shapes = jax.eval_shape(team.init, jax.random.key(0))

    @jax.jit
    def deviations(logit):
        params = jax.tree.map(lambda x: jnp.zeros(x.shape), shapes)
        params["policy"]["std_logit"] = logit * team.init(jax.random.key(0))["policy"]["std_logit"]
        return jnp.exp(team.unroll(params, *team.example()).policy.log_std)

    np.testing.assert_allclose(deviations(1.0), 0.5 / (1 + np.exp(-1)), rtol=1e-5)
    np.testing.assert_allclose(deviations(50.0), 0.5, rtol=1e-5)


def test_choices_have_no_deviation_to_bound():
    with pytest.raises(InputError, match="--max-std needs continuous actions"):
        MappoConfig(max_std=0.5).make_learner(Split())


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("mappo-reference", {}),
        ("mappo-corner", {}),
        ("hts-players", {"env_options": "players=2"}),
        (
            "mappo-pong-frames",
            {"env_options": "observation=grey", "engine": "device", "steps": 4096},
        ),
    ],
)
def test_the_same_command_resumes_a_run_of_an_earlier_release(name, given):
    folder = RunFolder(ROOT / "tests" / "released" / "former-presets" / name)
    stored = json.loads(folder.config.read_text())
    config = {"mappo": MappoConfig, "hts": HtsConfig}[stored["method"]]
    given = given | {option: stored[option] for option in ("preset", "env")}
    command = config(out=folder.path, resume=True, **given)
    today, resumed = command.as_json(), reconcile(command, folder).as_json()
    kept = (stored.keys() & today.keys()) - {"out", "resume", "n_devices", "seeds"}
    kept -= {"schedule_updates"}
    assert any(today[name] != stored[name] for name in kept)
    assert all(resumed[name] == stored[name] for name in kept)


def test_each_component_has_its_own_clipped_ratio():
    options = {"env": "mpe/simple_reference", "n_envs": 4, "rollout": 2, "width": 4, "clip": 0.2}
    learner = MappoConfig(
        component_ratios=True, env_options="variant=paper", **options
    ).make_learner(Split())
    ppo = learner.algorithm

    @jax.jit
    def metrics():
        state, batch = learner.collect(learner.init(jax.random.key(0)))
        state, sequences = ppo.prepare(state.algorithm_state, batch)
        advantage = jnp.ones_like(sequences.advantage)
        before = sequences.component_log_probs - jnp.log(jnp.array([2, 0.5]))
        sequences = sequences._replace(component_log_probs=before, advantage=advantage)
        return ppo.loss(state.params, sequences)[1]

    found = metrics()
    assert found["policy_loss"] == pytest.approx(-(1.2 + 0.5), abs=1e-4)  # the joint ratio is 1
    assert found["entropy"] == pytest.approx((np.log(5) + np.log(10)) / 2, abs=1e-3)


def test_lagged_values_come_from_the_weights_that_played():
    options = {"env": "matrix/climbing", "n_envs": 4, "rollout": 2, "width": 4, "value_norm": False}
    learner = HtsConfig(lagged_values=True, **options).make_learner(Split())
    ppo = learner.algorithm
    ppo.update_epochs = lambda state, sequences, key: (state, {"sequences": sequences})

    @jax.jit
    def sequences():
        state, batch = learner.collect(learner.init(jax.random.key(0)))
        played = state.algorithm_state
        ahead = played._replace(params=jax.tree.map(lambda x: x + 0.5, played.params))
        lagged = ppo.learn_lagged(ahead, played.params, batch, state.key)
        return lagged, ahead, *(ppo.prepare(each, batch)[1] for each in (played, ahead))

    (after, ours), ahead, of_played, of_ahead = sequences()
    chex.assert_trees_all_close(ours := ours["sequences"], of_played)
    chex.assert_trees_all_equal(after.params, ahead.params)
    assert not np.allclose(ours.old_values["critic_value"], of_ahead.old_values["critic_value"])

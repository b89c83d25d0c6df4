"""Options that cannot go together, or with the game, are refused by name."""

import dataclasses

import pytest

from jaxmarl_envs import InputError
from jaxmarl_port import MappoConfig, Split, train

IMAGES = {"env": "tests.learners.games:Quiz", "env_options": "observation=image"}
ENTITIES = {"env_options": "entities=true"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"popart": True, "value_norm": True}, "--value-norm has no use with --popart"),
        ({"gru_layers": 1, "chunk": 10}, "--chunk 10 does not divide --rollout 25"),
        ({"agent_id": True, "share_params": False}, "--agent-id has no use"),
        ({"chunk": 5}, "--chunk has no use with --gru-layers 0"),
        ({"gae": False, "gae_lambda": 0.9}, "--gae-lambda has no use with --no-gae"),
        ({"algo": "a2c", "clip": 0.1}, "--clip has no use with --algo a2c"),
        ({"algo": "a2c", "value_clip": 0.1}, "--value-clip has no use"),
        ({"algo": "a2c", "epochs": 2}, "--epochs has no use with --algo a2c"),
        ({"shared_trunk": True, "critic_lr": 1e-3}, "--critic-lr has no use with --shared-trunk"),
        ({"minibatches": 3}, "--minibatches 3 does not divide the 1600 steps"),
        ({"minibatches": 5, "gru_layers": 1}, "--minibatches 5 does not divide the 64 sequences"),
        ({"encoder": "cnn"}, r"--encoder cnn needs an image.* a vector \[18\]"),
        ({"encoder": "attention"}, "--encoder attention needs entities"),
        ({"encoder": "mixed"}, "--encoder mixed needs a Dict"),
        ({"cnn_layers": "8x3x1"}, "--cnn-layers needs an image"),
        ({"attention_heads": 2}, "--attention-heads needs entities"),
        ({"append_self": False}, "--append-self needs entities"),
        ({"encoder": "mlp", "append_self": True}, "--append-self has no use with --encoder mlp"),
        (ENTITIES | {"attention_heads": 5}, "--attention-heads 5 does not divide --width 64"),
        (IMAGES | {"critic": "local", "input_norm": True}, "--input-norm needs a vector"),
        ({"cnn_layers": "8x0x1"}, "channels x kernel x stride"),
        (IMAGES | {"cnn_layers": "8x3x2,8x2x1"}, "Layer 2 of --cnn-layers has a kernel of 2"),
        ({"env": "mpe/spread"}, "Did you mean mpe/simple_spread"),
        ({"env_options": "continuous=true"}, "Did you mean continuous_actions"),
        ({"env_options": "entities"}, "not name=value"),
        ({"env_options": "n_agents=2,n-agents=3"}, "gives n_agents twice"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        MappoConfig(**options).make_learner(Split())


@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize("env", ["mpe/simple_spread", "switch"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"algo": "a2c"},
        {"gae": False},
        {"popart": True},
        {"share_params": False},
        {"gru_layers": 0},
        {"n_envs": 7, "rollout": 9},
    ],
)
def test_a_preset_gives_way_to_the_options_given_and_survives_saving(preset, env, options):
    config = MappoConfig(preset=preset, env=env, **options)
    assert options.items() <= config.as_json().items()
    assert MappoConfig(**config.as_json()) == config == dataclasses.replace(config)


def test_the_presets():
    paper = MappoConfig(preset="paper")
    assert (paper.n_envs, paper.rollout, paper.epochs, paper.minibatches) == (128, 25, 10, 1)
    assert (paper.lr, paper.activation, paper.gru_layers, paper.steps) == (7e-4, "tanh", 1, 2e7)
    assert MappoConfig() == MappoConfig(preset="fast")
    assert MappoConfig(steps=1601).total_updates == 2


def test_game_options_mean_the_same_however_they_are_written():
    config = MappoConfig(env_options="variant=paper,n_agents=4")
    assert config == MappoConfig(env_options=" n-agents = 4  variant='paper',\r\n")
    assert config.task.spec.n_agents == 4
    assert "summed over the team" in config.return_convention
    typed = "sizes=[1, 2],lit=TRUE,map=3m,note='a, b=c'"
    listed = MappoConfig(env="tests.tasks.test_env_options:make", env_options=typed)
    assert listed.env_options == "lit=True,map='3m',note='a, b=c',sizes=[1, 2]"


def test_a_run_too_large_for_memory_is_refused(tmp_path):
    with pytest.raises(InputError, match="Lower --n-envs"):
        train(MappoConfig(n_envs=2**30, out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()

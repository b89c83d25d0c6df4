"""What a game is, the game says."""

import json
import sys

import jax
import jax.numpy as jnp
import pytest

from jaxmarl_envs import InputError, make, registry
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.matrix import MatrixGame
from jaxmarl_envs.mpe import SimpleSpread
from jaxmarl_envs.pong import OPPONENTS, make_pong
from jaxmarl_envs.pong.device import DevicePong
from jaxmarl_port import MappoConfig, Split
from jaxmarl_port.acting.pairing import pair_actors
from jaxmarl_port.storage.identity import GAME_VERSION, Change, Identity
from jaxmarl_port.storage.migrations import restore
from jaxmarl_port.tasks.task import Task, describe_env

PONG = "jaxmarl_envs.pong:make_pong"
OF_LIBRARIES = {
    "atari/Pong": "envpool",
    "football/academy_corner": "numpy",
    "lbf/8x8-2p-2f": "numpy",
    "overcooked/cramped_room": "jaxmarl",
    "rware/tiny-2ag": "numpy",
    "smax/3m": "numpy",
}


class Ablation(SimpleSpread):
    pass


class OtherPong(DevicePong):
    pass


class Forwarding:
    def __init__(self):
        self.game = make_pong(n_agents=2)

    def __getattr__(self, name):
        return getattr(self.game, name)


def self_play():
    return make_pong(n_agents=2)


def other_pong():
    game = self_play()
    return OtherPong(game.setup, game.selected)


def clipped_atari():
    return make("atari/Pong", clip_rewards=True)


def own(factory):
    return f"{__name__}:{factory.__name__}"


def as_a_run(name, options=None, **more):
    """With the engine that a new run is given."""
    return Task(name, options, Task(name, options).chosen_engine, **more)


def opponents(game):
    if game.setup.is_self_play:
        return None
    return [OPPONENTS[index] for index in game.selected.nonzero()[0]]


@pytest.fixture(autouse=True)
def unchecked(monkeypatch):
    """The check of a user's game has its own tests, and would compile each game here."""
    monkeypatch.setattr("jaxmarl_port.tasks.task.check_play", lambda env: None)


@pytest.mark.filterwarnings("ignore:OvercookedV2 is now released")
@pytest.mark.parametrize("name", [*registry._FACTORIES, *OF_LIBRARIES])
def test_every_built_in_game_says_what_it_is(name):
    pytest.importorskip("mlxtend" if "mnist" in name else OF_LIBRARIES.get(name, "numpy"))
    task, (family, _, scenario) = Task(name), name.partition("/")
    scenario = "full" if name == "hanabi" else scenario or None
    assert (task.spec.family, task.spec.scenario) == (family, scenario)
    for game in (task.env, task.eval_env):
        assert (game.family, str(game.version)) == (family, task.spec.version)
    assert task.spec.holds_out == (family == "mnist")
    assert task.spec.says_who_hears == (
        family in ("switch", "digits", "mnist", "hanabi", "referential")
    )


def test_no_family_of_built_in_games_is_left_out():
    families = {name.partition("/")[0] for name in OF_LIBRARIES}
    assert registry._FAMILIES.keys() - families == {"gymnasium", "jaxmarl", "pettingzoo"}


def test_another_librarys_game_has_a_family_only_if_it_says(monkeypatch):
    spec = Task("gymnasium/CartPole-v1").spec
    assert (spec.family, spec.scenario, spec.version) == (None, None, "1")
    cart_pole = sys.modules["gymnasium.envs.classic_control.cartpole"].CartPoleEnv
    monkeypatch.setitem(cart_pole.metadata, "family", "matrix")
    assert Task("gymnasium/CartPole-v1").spec.family == "matrix"


@pytest.mark.parametrize(
    ("name", "options", "path"),
    [
        ("mpe/simple_spread", None, "jaxmarl_envs.mpe:SimpleSpread"),
        ("mpe/simple_spread", None, own(Ablation)),
        ("matrix/climbing", None, "jaxmarl_envs.matrix:climbing"),
        ("traffic_junction/medium", None, "jaxmarl_envs.traffic_junction:medium"),
        ("pong", None, PONG),
        ("pong", "n_agents=2", own(self_play)),
    ],
)
def test_a_subclass_or_an_import_path_is_described_as_the_name_is(name, options, path):
    assert as_a_run(path).spec == as_a_run(name, options).spec


def test_words_that_mean_something_else_in_a_users_game_are_passed_over():
    game = MatrixGame([[1]])
    game.scenario = 3
    spec = describe_env(game)
    assert (spec.family, spec.scenario, spec.version) == ("matrix", None, "1")
    game.family, game.scenario, game.version = ["mother", "son"], "picnic", 2.5
    spec = describe_env(game)
    assert (spec.family, spec.scenario, spec.version) == (None, None, "2.5")


@pytest.mark.parametrize("engine", ["host", "device"])
@pytest.mark.parametrize(("name", "options"), [("pong", "n_agents=2"), (own(self_play), None)])
def test_pong_trains_in_self_play_and_is_scored_against_an_opponent(name, options, engine):
    task, met = Task(name, options, engine), Task(name, options, engine, "WEAK")
    assert isinstance(task.env, HostGame) == task.spec.on_host == (engine == "host")
    assert (opponents(task.env), opponents(task.eval_env)) == (None, ["RULE_BASED"])
    assert opponents(met.env) == opponents(met.eval_env) == ["WEAK"]


def test_an_earlier_run_of_pong_by_its_path_plays_as_it_did():
    stored = MappoConfig(env=PONG, env_options="n_agents=2").as_json()
    assert stored["engine"] == "host"
    task = restore(MappoConfig, json.loads(json.dumps(stored | {"engine": None}))).task
    assert (task.spec.on_host, opponents(task.eval_env)) == (False, None)
    task = Task(PONG, "engine='host',opponent='WEAK'")
    assert (task.spec.on_host, opponents(task.eval_env)) == (True, ["WEAK"])


def test_a_users_code_is_never_dropped_for_an_engine_or_an_opponent():
    task = as_a_run(own(other_pong), opponent="WEAK")
    assert (task.engine, type(task.env), type(task.eval_env)) == ("device", OtherPong, OtherPong)
    assert type(task.env.against("STRONG")) is OtherPong
    task = as_a_run(own(Forwarding))
    assert (task.spec.family, type(task.env), type(task.eval_env)) == ("pong", *[Forwarding] * 2)


def test_a_host_game_trains_as_it_was_made():
    pytest.importorskip("envpool")
    task = as_a_run(own(clipped_atari))
    assert [game.envpool_options["reward_clip"] for game in (task.env, task.eval_env)] == [1, 0]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Task(own(other_pong), engine="host"), "has no --engine host. Choose device."),
        (Task(PONG, "engine='host'", "device"), "has no --engine device. Choose host."),
        (Task("football/academy_corner", "engine='gfootball'"), "Give engine as --engine"),
        (Task("football/academy_corner", "players=2", "envpool"), "has no second player"),
    ],
)
def test_what_a_game_cannot_take_is_refused(task, message):
    with pytest.raises(InputError, match=message):
        _ = task.spec


def test_a_wrapper_of_pong_is_not_unwrapped_for_an_opponent():
    with pytest.raises(InputError, match="no built-in opponent WEAK"):
        MappoConfig(env=own(Forwarding), opponent="WEAK").footprint()


def test_describing_needs_no_opponents_folder(tmp_path):
    task = Task("pong", opponent=str(tmp_path / "gone"))
    assert (task.chosen_engine, task.spec.family, task.spec.version) == ("host", "pong", "1")
    with pytest.raises(InputError, match="not a run folder"):
        task.require_playable(None)


def test_a_match_is_the_same_program_by_name_and_by_path():
    def lowered(env):
        config = restore(MappoConfig, named.as_json() | {"env": env})
        params = [config.make_learner(Split()).state_shapes.params] * 2
        evaluate = pair_actors(config, named).seat((0, 1), jnp.array([True, False])).evaluate
        return jax.jit(evaluate).lower(params, jax.random.key(0), jnp.arange(2)).as_text()

    named = MappoConfig(env="pong", gru_layers=0, width=4, layers=1)
    assert lowered(PONG) == lowered("pong")
    with pytest.raises(InputError, match="different games"):
        pair_actors(MappoConfig(env=own(other_pong)), named)


def test_a_game_that_says_no_version_is_at_its_first():
    unsaid, first, second = (Identity("m", {}, inputs={GAME_VERSION: x}) for x in (None, "1", "2"))
    assert first.of_task == unsaid.of_task
    assert first.differences(unsaid) == []
    assert [each.part for each in second.differences(unsaid)] == [GAME_VERSION]
    went_on = Identity("m", {}, None, second.inputs, (Change(3, GAME_VERSION, None, "2"),))
    assert went_on.foreign_parts(unsaid) == []

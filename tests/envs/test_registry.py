import subprocess
import sys

import pytest

from jaxmarl_envs import InputError, imports_user_code, make, register, registry


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_FACTORIES", dict(registry._FACTORIES))


@pytest.mark.parametrize("name", list(registry._FACTORIES))
def test_every_game_is_made_in_any_letter_case(name):
    assert registry.canonical_name(name.upper()) == name
    if name.startswith("mnist/"):
        pytest.importorskip("mlxtend")
    options = {"n_agents": 2} if name == "pong" else {}  # by default it has one agent
    assert make(name.upper(), **options).n_agents >= 2
    assert not imports_user_code(name)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("swich", {}, "Did you mean switch"),
        ("simple_spread", {}, "Did you mean mpe/simple_spread"),
        ("jaxmarl/", {}, "Did you mean jaxmarl/<name>"),
        ("", {}, "Choose from: switch, digits.*package.module:factory"),
        ("switch", {"n_agent": 3}, "no option n_agent. Did you mean n_agents"),
        ("football/academy_corn", {}, "no football scenario.*Did you mean academy_corner"),
        ("football/os:system", {}, "no football scenario"),
        ("atari/Pongg", {}, "no Atari game.*Did you mean Pong"),
        ("gymnasium/CartPol-v1", {}, "Did you mean CartPole-v1.*gymnasium/<module>:<id>"),
        ("gymnasium/nowhere:Tag-v0", {}, "no module nowhere"),
        ("gymnasium/../x:Tag-v0", {}, "no module's name"),
        ("pettingzoo/mpe.simple_spread_v3", {}, "Did you mean mpe2.simple_spread_v4"),
        ("pettingzoo/pistonball_v6", {}, "no module.*Did you mean butterfly.pistonball_v6"),
        ("pettingzoo/json", {}, "json has neither parallel_env nor env"),
        ("switch", {"name": "x"}, "no option name"),
        ("switch", {"n_agents": 100_000}, "n_agents must be at most 1_024"),
        ("switch", {"max_steps": 10**10}, "max_steps must be at most 2_147_483_647"),
        ("mpe/simple_spread", {"n_agents": 1e5}, "n_agents must be at most 1_024"),
        ("mpe/simple_reference", {"max_steps": 2**31}, "at most 2_147_483_647"),
        ("mpe/simple_reference", {"max_steps": 2.5}, "whole number"),
        ("mpe/simple_reference", {"max_steps": float("inf")}, "whole number"),
        ("pong", {"stack": 10**9}, "stack must be at most 1_024"),
        ("atari/Pong", {"max_steps": 10**10}, "at most 2_147_483_647"),
        ("gymnasium/CartPole-v1", {"max_steps": 10**10}, "at most 2_147_483_647"),
    ],
)
def test_mistakes_are_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        make(name, **options)


@pytest.mark.parametrize("name", ["switch", "mpe/simple_spread", "gymnasium/CartPole-v1"])
def test_a_whole_number_may_be_written_with_an_exponent(name):
    assert repr(make(name, max_steps=1e4).max_steps) == "10000"


def test_a_registered_game_gets_its_options():
    register("Mine", lambda **options: options)
    assert make("mine", size=3) == {"size": 3}


@pytest.mark.parametrize("name", ["SWITCH", "levers", "mine:make", "jaxmarl/mine", "smax/3m"])
def test_a_name_that_means_something_else_is_refused(name):
    with pytest.raises(InputError, match="Choose another name"):
        register(name, dict)


@pytest.mark.parametrize(
    "name",
    [
        "package.module:factory",
        "gymnasium/mine:Tag-v0",
        "pettingzoo/mine",
        "PettingZoo/mine.tag_v0",
        "pettingzoo/mpe2x.tag_v0",
        "pettingzoo/pettingzoo.test.api_test",
    ],
)
def test_a_name_that_chooses_a_module_says_so(name):
    assert imports_user_code(name)
    assert imports_user_code(registry.canonical_name(name))


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("JaxMARL/hanabi", "jaxmarl/hanabi"),
        ("ATARI/spaceinvaders", "atari/SpaceInvaders"),
        ("Football/Academy_Corner", "football/academy_corner"),
        ("gymnasium/cartpole-V1", "gymnasium/CartPole-v1"),
        ("pettingzoo/MPE2.simple_v3", "pettingzoo/mpe2.simple_v3"),
        ("pettingzoo/pettingzoo.butterfly.pistonball_v6", "pettingzoo/butterfly.pistonball_v6"),
    ],
)
def test_a_librarys_own_game_has_one_spelling_and_runs_no_users_code(typed, name):
    assert registry.canonical_name(typed) == registry.canonical_name(name) == name
    assert not imports_user_code(typed)
    assert not imports_user_code(name)


def test_a_name_without_a_colon_is_no_import_path():
    assert not imports_user_code("package.module")


@pytest.mark.parametrize(
    ("package", "name"),
    [
        ("jaxmarl", "jaxmarl/hanabi"),
        ("envpool", "atari/Pong"),
        ("mpe2", "pettingzoo/mpe2.simple_v3"),
        ("pettingzoo", "pettingzoo/sisl.pursuit_v6"),
    ],
)
def test_a_missing_library_comes_with_the_way_to_install_it(monkeypatch, package, name):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=f"pip install {package}"):
        make(name)


def test_importing_loads_no_game_and_starts_no_device():
    script = """
import sys, jax, jaxmarl_envs
assert not {"jaxmarl_envs.mpe", "jaxmarl_envs.doudizhu", "jaxmarl"} & set(sys.modules)
import jaxmarl_envs.export, jaxmarl_envs.smax.engines
jaxmarl_envs.make("mpe/simple_reference")
jaxmarl_envs.make("football/academy_corner")
for name in ("atari/pong", "pettingzoo/mpe2.simple_v3"):
    jaxmarl_envs.registry.canonical_name(name)
assert not {"jaxmarl_port", "jaxmarl", "pettingzoo", "envpool", "gfootball"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 2)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

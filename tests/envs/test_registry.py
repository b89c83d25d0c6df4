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
    assert make(name.upper()).n_agents >= 2
    assert not imports_user_code(name)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("swich", {}, "Did you mean switch"),
        ("simple_spread", {}, "Did you mean mpe/simple_spread"),
        ("jaxmarl/", {}, "Did you mean jaxmarl/<name>"),
        ("", {}, "Choose from: switch, digits.*package.module:factory"),
        ("switch", {"n_agent": 3}, "no option n_agent. Did you mean n_agents"),
        ("switch", {"name": "x"}, "no option name"),
    ],
)
def test_mistakes_are_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        make(name, **options)


def test_a_registered_game_gets_its_options():
    register("Mine", lambda **options: options)
    assert make("mine", size=3) == {"size": 3}


@pytest.mark.parametrize("name", ["SWITCH", "mine:make", "jaxmarl/mine"])
def test_a_name_that_means_something_else_is_refused(name):
    with pytest.raises(InputError, match="Choose another name"):
        register(name, dict)


def test_only_import_paths_run_a_users_code():
    assert imports_user_code("package.module:factory")
    assert not imports_user_code("jaxmarl/hanabi")
    assert not imports_user_code("package.module")


def test_a_missing_library_comes_with_the_way_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxmarl", None)
    with pytest.raises(InputError, match="pip install jaxmarl"):
        make("jaxmarl/hanabi")


def test_importing_loads_no_game_and_starts_no_device():
    script = """
import sys, jax, jaxmarl_envs
assert not {"jaxmarl_envs.mpe", "jaxmarl_envs.doudizhu", "jaxmarl"} & set(sys.modules)
import jaxmarl_envs.export, jaxmarl_envs.from_jaxmarl
jaxmarl_envs.make("mpe/simple_reference")
assert not {"jaxmarl_port", "jaxmarl", "pettingzoo"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 2)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

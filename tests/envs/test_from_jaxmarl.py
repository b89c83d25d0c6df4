import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest

from jaxmarl_envs import InputError, check_env, make

pytest.importorskip("jaxmarl")
pytestmark = pytest.mark.filterwarnings("ignore:OvercookedV2 is now released")

SMALL = {
    "HeuristicEnemySMAX": {"scenario": "3m"},
    "overcooked": {"layout": "coord_ring", "max_steps": 12},
    "hanabi": {},
    "MPE_simple_speaker_listener_v4": {"action_type": "Continuous", "damping": 0.1},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*SMALL, "SMAX", "overcooked_v2", "MPE_simple_tag_v3", "storm_2p", "coin_game"]
)
def test_it_conforms(name):
    check_env(make(f"jaxmarl/{name}", **SMALL.get(name, {})), episodes=2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hanaby", {}, "Did you mean hanabi"),
        ("SMAX", {"scenario": "3n"}, "no scenario '3n'"),
        ("overcooked", {"layout": "cramped"}, "Did you mean cramped_room"),
        ("overcooked", {"max_steps": 0}, "max_steps"),
        ("hanabi", {"players": 3}, "players"),
        ("MPE_simple_spread_v3", {"num_agent": 2}, "num_agent"),
        ("MPE_simple_spread_v3", {"action_type": "x"}, "not supported"),
        ("MPE_simple_spread_v3", {"num_agents": 100_000}, "num_agents must be at most 1_024"),
        ("SMAX", {"max_steps": 10**10}, "max_steps must be at most 2_147_483_647"),
        ("coin_game", {"num_inner_steps": 1e9}, "length must be at most 2_147_483_647"),
        ("storm_2p", {"num_agents": 3}, "could not make storm_2p"),
        ("strom", {}, "Did you mean storm"),
        ("LearnedPolicyEnemySMAX", {}, "need a trained network"),
        ("humanoid_9|8", {}, "Brax"),
        ("jaxrobotarium_rware", {}, "simulator jaxrobotarium"),
    ],
)
def test_mistakes_are_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        make(f"jaxmarl/{name}", **options)


@pytest.mark.slow
def test_every_smax_scenario_has_room_for_the_larger_teams_targets():
    from jaxmarl.environments.smax.smax_env import MAP_NAME_TO_SCENARIO

    assert len(MAP_NAME_TO_SCENARIO) >= 14
    for name, teams in MAP_NAME_TO_SCENARIO.items():
        env = make("jaxmarl/SMAX", scenario=name)
        sizes = teams.num_allies, teams.num_enemies
        assert (env.n_agents, env.action_space.n) == (sum(sizes), 5 + max(sizes))


def last_step(env, change, action):
    """Of an episode whose clock and whose game's state, by `change`, are set."""
    state, _ = env.reset(jax.random.key(0))
    state = state._replace(game=change(state.game), time=jnp.int32(env.max_steps - 1))
    return jax.jit(env.step)(state, jnp.asarray(action), jax.random.key(1))[1]


@pytest.mark.parametrize(("action", "reward"), [(2, 1), (0, 0)])
def test_the_riddle_is_over_after_its_last_day(action, reward):
    env = make("jaxmarl/switch_riddle")
    day = {"has_been": jnp.ones(3, int), "step": env.max_steps - 1}
    step = last_step(env, lambda game: game.replace(**day), [action] * 3)
    assert (step.reward[0], step.terminated, step.truncated) == (reward, True, False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SMAX", "HeuristicEnemySMAX"])
@pytest.mark.parametrize(
    ("living", "is_decided"), [([1, 0, 1, 0, 0, 0], True), ([1, 0, 1, 0, 0, 1], False)]
)
def test_a_battle_may_be_decided_on_its_last_step(name, living, is_decided):
    def wound(game):
        if name != "SMAX":
            return game.replace(state=wound_units(game.state))
        return wound_units(game)

    def wound_units(units):
        health = units.unit_health * jnp.array(living)
        return units.replace(unit_health=health, unit_alive=health > 0, step=100)

    env = make(f"jaxmarl/{name}", scenario="3m")
    step = last_step(env, wound, [4] * env.n_agents)
    assert (step.terminated, step.truncated) == (is_decided, not is_decided)
    assert step.alive.tolist() == living[: env.n_agents]


@pytest.mark.slow
@pytest.mark.parametrize("arrived", [[True, True], [True, False]])
def test_robots_may_arrive_on_the_last_step(arrived):
    def move_goals(game):
        goal = jnp.where(jnp.array(arrived)[:, None], game.pos, game.pos + 3)
        return game.replace(goal=goal, step=11)

    env = make("jaxmarl/jaxnav", num_agents=2, max_steps=12)
    step = last_step(env, move_goals, jnp.zeros((2, *env.action_space.shape)))
    assert (step.terminated, step.truncated) == (all(arrived), not all(arrived))


def test_importing_it_prints_nothing():
    script = "from jaxmarl_envs.from_jaxmarl.games import find_factory; find_factory('hanabi')"
    assert subprocess.check_output([sys.executable, "-c", script]) == b""

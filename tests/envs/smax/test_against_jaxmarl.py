"""Our engine beside the package's, step by step, with the package's own random draws."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import ks_2samp

from jaxmarl_envs import make
from jaxmarl_envs.smax.battle import ATTACK, SOUTH, TICK_SECONDS, TICKS
from jaxmarl_envs.smax.engines import _OF_BOTH, _OF_THE_PACKAGE, _OVERRULED
from jaxmarl_envs.smax.scenarios import KINDS, SCENARIOS, SIDE
from tests.envs.smax.playing import scripted_action

pytest.importorskip("jaxmarl")

ROUNDING = 1e-3  # nearly always under 1e-5, but units almost in one place magnify it as they part
OTHER_RULES = {
    "attack_mode": "random",
    "see_enemy_actions": False,
    "walls_cause_death": False,
    "won_battle_bonus": 2.5,
    "max_steps": 40,
}


def their_draws(rules, key, after):
    """The package draws a delay in each tick. The one that counts is that of the attack."""
    key, of_enemies = jax.random.split(key)
    pairs = jax.vmap(jax.random.split)(jax.random.split(of_enemies, rules.num_enemies))
    choices = 1 - jax.vmap(jax.vmap(jax.random.uniform))(pairs).T

    def of_tick(key, _):
        key, own = jax.random.split(key)
        return key, jax.vmap(jax.random.uniform)(jax.random.split(own, len(after.unit_types)))

    delays = jax.lax.scan(of_tick, key, length=TICKS)[1]
    ticks_left = np.arange(TICKS)[::-1, None]
    usual = rules.unit_type_weapon_cooldowns[after.unit_types]
    left = usual + (3 * delays - 1 - ticks_left) * TICK_SECONDS
    tick = abs(left - after.unit_weapon_cooldowns).argmin(axis=0)
    return jnp.concatenate([jnp.take_along_axis(delays, tick[None], 0)[0], choices.ravel()])


def compare(name, options, n_episodes):
    """Counts, by name. Each step starts from the package's places, health and cooldowns."""
    ours, theirs = (make(f"smax/{name}", engine=x, **options) for x in ("native", "jaxmarl"))
    rules, n = theirs._game, ours.n_agents

    def begin(key):
        battle, step = ours.reset(key)
        state = theirs.reset(key)[0]
        kinds = battle.kind.astype(jnp.uint8)
        units = state.game.state.replace(
            unit_positions=battle.place.T,
            unit_types=kinds,
            unit_health=rules.unit_type_health[kinds],
        )
        return battle, state._replace(game=state.game.replace(state=units)), step

    def advance(now, key, style):
        battle, state, before = now
        key, playing, illegal = jax.random.split(key, 3)
        action = scripted_action(ours, before, playing, jnp.array([0, 0.1, 0.4, 1, 0, 0])[style])
        anything = jax.random.randint(illegal, (n,), 0, ours.action_space.n)
        action = jnp.select([style == 4, style == 5], [anything, SOUTH], action)
        state, expected = theirs.step(state, action, key)
        units = state.game.state
        battle, step = ours.step_with(battle, action, their_draws(rules, key, units))
        gaps = jax.tree.map(lambda x, y: abs(jnp.float32(x) - y).max(), step, expected)
        gap, ends = jnp.array(gaps).max(), expected.done & ~before.done
        won = theirs.scores(state)["win_rate"] > 0
        at_wall = ((units.unit_positions <= 0) | (units.unit_positions >= SIDE)).any()
        events = {
            "steps": ~before.done,
            "unequal": ~before.done & ~(gap <= ROUNDING),
            "misjudged": ends & (won != ours.scores(battle)["win_rate"]),
            "wins": ends & won,
            "losses": ends & ~expected.alive.any(),
            "draws": ends & ~units.unit_alive.any(),
            "time limits": ends & expected.truncated,
            "at a wall": ends & at_wall,
            "attacked": ~before.done & (battle.action[n:] >= ATTACK).any(),
        }
        battle = battle._replace(
            place=units.unit_positions.T,
            health=units.unit_health,
            cooldown=units.unit_weapon_cooldowns,
        )
        return (battle, state, expected), events

    def episode(key, style):
        keys = jax.random.split(key, ours.max_steps + 1)
        last, events = jax.lax.scan(lambda *x: advance(*x, style), begin(keys[0]), keys[1:])
        return {"episodes": last[2].done} | {name: x.sum() for name, x in events.items()}

    keys = jax.random.split(jax.random.key(0), n_episodes)
    counts = jax.jit(lambda *x: jax.lax.map(lambda x: episode(*x), x, batch_size=50))(
        keys, np.arange(n_episodes) % 6
    )
    return {name: int(x.sum()) for name, x in counts.items()}


def case(name, options, n_episodes, events, mark=pytest.mark.slow):
    return pytest.param(name, options, n_episodes, events, marks=mark, id=name)


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("name", "options", "n_episodes", "events"),
    [
        case("2s3z", {}, 1000, ["wins", "losses", "at a wall"]),
        case("smacv2_5_units", OTHER_RULES, 1000, ["wins", "losses", "time limits", "at a wall"]),
        case("5m_vs_6m", {}, 1000, ["losses", "at a wall"], pytest.mark.learning),
        case("3m", {}, 1000, ["wins", "losses", "draws"], pytest.mark.learning),
        case("3s_vs_5z", {"enemy_shoots": False}, 1000, ["wins"], pytest.mark.learning),
        case("smacv2_10_units", {}, 300, ["wins", "losses", "at a wall"], pytest.mark.learning),
        case("27m_vs_30m", {"max_steps": 30}, 50, ["losses"], pytest.mark.learning),
    ],
)
def test_every_step_equals_the_packages(name, options, n_episodes, events):
    counts = compare(name, options, n_episodes)
    assert counts["episodes"] == n_episodes
    assert all(counts[event] for event in events)
    assert bool(counts["attacked"]) == options.get("enemy_shoots", True)
    assert counts["misjudged"] == 0
    # A distance within rounding of a reach may fall on either side of it.
    assert counts["unequal"] <= 1e-6 * SCENARIOS[name].n_units ** 2 * counts["steps"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["5m_vs_6m", "smacv2_5_units"])
def test_battles_start_as_the_packages_do(name):
    def measures(engine):
        env = make(f"smax/{name}", engine=engine)
        n, keys = env.n_agents, jax.random.split(jax.random.key(0), 20_000)
        state = np.asarray(jax.jit(jax.vmap(lambda key: env.reset(key)[1].global_state))(keys))
        units = state[:, : state.shape[1] // 12 * 10].reshape(len(keys), -1, 10)
        places, kinds = units[..., 1:3], units[..., 4:].argmax(axis=-1)
        apart = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1)
        return [
            *places[:, [0, n - 1, n, -1]].reshape(len(keys), -1).T,
            *apart[:, [0, 0, 0, n], [1, n, -1, -1]].T.round(3),
            np.sort(apart.reshape(len(keys), -1))[:, units.shape[1]].round(3),  # the nearest two
            *(kinds[:, 0], kinds[:, -1], kinds[:, 0] - kinds[:, 1], kinds[:, 0] - kinds[:, n]),
        ]

    for ours, theirs in zip(measures("native"), measures("jaxmarl"), strict=True):
        assert ks_2samp(ours, theirs, method="asymp").pvalue > 1e-3


def test_the_scenarios_the_units_and_the_options_are_the_packages():
    rules = make("smax/3m", engine="jaxmarl")._game
    from jaxmarl.environments.smax.smax_env import MAP_NAME_TO_SCENARIO

    assert SCENARIOS.keys() == MAP_NAME_TO_SCENARIO.keys()
    for name, theirs in MAP_NAME_TO_SCENARIO.items():
        assert theirs.smacv2_position_generation == theirs.smacv2_unit_type_generation
        kinds = None if theirs.smacv2_unit_type_generation else tuple(theirs.unit_types.tolist())
        assert SCENARIOS[name] == (theirs.num_allies, theirs.num_enemies, kinds)
    tables = "velocities attacks attack_ranges sight_ranges radiuses health weapon_cooldowns"
    theirs = [getattr(rules, f"unit_type_{table}") for table in tables.split()]
    np.testing.assert_array_equal(np.float32(list(KINDS.values())).T, theirs)
    assert list(KINDS) == rules.unit_type_shorthands
    options = {*inspect.signature(type(rules)).parameters}
    options |= {*inspect.signature(type(rules._env)).parameters}
    of_the_name = {"scenario", "num_allies", "num_enemies", "env_kwargs"}
    assert options - of_the_name == {*_OF_BOTH, *_OF_THE_PACKAGE, *_OVERRULED}

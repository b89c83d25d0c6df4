"""Real packages' games, through our adapters and directly, with the same seeds and actions."""

import importlib
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import mpe2
import numpy as np
import pettingzoo
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_allclose, assert_array_equal

from jaxmarl_envs import InputError, Pool, make, random_action
from jaxmarl_envs.host.adapters.observations import WORD_SIZE, encode
from jaxmarl_envs.host.sampling import sample_action

pytestmark = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:OvercookedV2 is now released"),
]

ROUNDING = 1e-5  # the compiler may round one formula differently in two places


def cases(games, quick):
    """`games` are names, or pairs of a name and its options. All but the `quick` are slow."""
    pairs = [(game, {}) if isinstance(game, str) else game for game in games]
    return [
        pytest.param(
            name,
            options,
            id=",".join([name, *map(str, options.values())]),
            marks=() if name in quick else pytest.mark.slow,
        )
        for name, options in pairs
    ]


def modules(package, pattern):
    files = sorted(Path(package.__file__).parent.glob(pattern))
    assert files
    return [f"{file.parent.name}.{file.stem}" for file in files]


def assert_holds(ours, theirs, atol=0.0):
    """One agent's observation or mask has their numbers, and then only padding."""
    if isinstance(ours, dict):
        parts = theirs if isinstance(theirs, dict) else {str(i): x for i, x in enumerate(theirs)}
        assert set(ours) >= {name for name, part in parts.items() if not isinstance(part, str)}
        for name in ours:
            assert_holds(ours[name], parts[name], atol)
    elif isinstance(theirs, str):
        assert_array_equal(ours, encode(theirs, len(ours) // WORD_SIZE))
    else:
        flat = np.ravel(theirs).astype(ours.dtype)
        assert_allclose(ours.ravel(), np.pad(flat, (0, ours.size - flat.size)), 0, atol)


def at(tree, *index):
    return jax.tree.map(lambda array: array[index], tree)


class Gymnasium:
    """A game played directly. `views`, `masks` and `alive` have an entry for each agent."""

    state = None

    def __init__(self, name, options):
        self.env = gymnasium.make(name, options.get("max_steps"), disable_env_checker=True)
        self.is_team = hasattr(self.env.unwrapped, "n_agents")
        self.spaces = self.env.action_space if self.is_team else [self.env.action_space]
        self.alive = [True] * len(self.spaces)

    def reset(self, seed):
        self.show(*self.env.reset(seed=seed))

    def step(self, action):
        action = action.tolist()
        obs, reward, *ends, info = self.env.step(action if self.is_team else action[0])
        self.show(obs, info)
        return reward, ends[0], any(ends)

    def show(self, obs, info):
        self.views = obs if self.is_team else [obs]
        self.masks = [info.get("action_mask", np.ones(space.n)) for space in self.spaces]


class PettingZoo:
    def __init__(self, name, options):
        module = importlib.import_module(name if "mpe2" in name else f"pettingzoo.{name}")
        self.env = module.parallel_env(render_mode="rgb_array", **options)
        self.agents = self.env.possible_agents
        self.spaces = [self.env.action_space(agent) for agent in self.agents]
        self.masks = [np.ones(s.shape if isinstance(s, Box) else s.n) for s in self.spaces]

    def reset(self, seed):
        self.show(self.env.reset(seed=seed)[0], self.env.agents)

    def step(self, action):
        actions = {
            agent: own[: space.shape[0]] if space.shape else own
            for agent, own, space in zip(self.agents, action, self.spaces, strict=True)
            if agent in self.env.agents
        }
        obs, rewards, terminations, *_ = self.env.step(actions)
        self.show(obs, self.env.agents or actions)
        is_over = not self.env.agents
        terminated = is_over and all(terminations[agent] for agent in actions)
        return [rewards.get(agent, 0) for agent in self.agents], terminated, is_over

    def show(self, obs, alive):
        self.views = [obs.get(agent, []) for agent in self.agents]
        self.alive = [agent in alive for agent in self.agents]
        try:
            self.state = self.env.state()
        except (AttributeError, NotImplementedError):  # multiwalker's, after a fall
            self.state = None


def assert_plays_alike(game, direct):
    """For two whole episodes."""

    def assert_shows(step):
        assert step.alive[0].tolist() == direct.alive
        for agent, (view, mask) in enumerate(zip(direct.views, direct.masks, strict=True)):
            assert_holds(at(step.obs, 0, agent), view)
            assert_holds(step.action_mask[0, agent], mask)
        if direct.state is not None:
            assert_holds(step.global_state[0], direct.state)

    generator, has_changed = np.random.default_rng(0), False
    with Pool(game, 1) as pool:
        first = step = pool.reset([1])
        for seed in (1, 2):
            direct.reset(seed)
            assert_shows(step)
            done = False
            while not done:
                masks = step.action_mask[0]
                action = np.array([sample_action(game.action_space, m, generator) for m in masks])
                outcome, step = pool.step(action[None], [seed + 1])
                reward, terminated, done = direct.step(action)
                assert_shows(outcome)
                assert_array_equal(outcome.reward[0], np.float32(reward))
                assert (outcome.terminated[0], outcome.done[0]) == (terminated, done)
                has_changed |= not jax.tree.all(
                    jax.tree.map(np.array_equal, first.obs, outcome.obs)
                )
    assert has_changed


TOY_TEXT = [name for name, s in gymnasium.registry.items() if "toy_text" in str(s.entry_point)]
FORAGING = "lbforaging:Foraging-8x8-2p-2f-v3"
GYMNASIUM = [
    *((name, {"max_steps": 60} if "Cliff" in name else {}) for name in TOY_TEXT),
    FORAGING,
    "lbforaging:Foraging-2s-10x10-3p-3f-coop-v3",
    "rware:rware-tiny-2ag-v2",
    "rware:rware-tiny-1ag-v2",
    "minigrid:MiniGrid-LavaGapS5-v0",
    "minigrid:MiniGrid-DoorKey-5x5-v0",
    "minigrid:BabyAI-GoToRedBall-v0",
]


@pytest.mark.parametrize(
    ("name", "options"), cases(GYMNASIUM, quick=[FORAGING, *(n for n in TOY_TEXT if "Taxi" in n)])
)
def test_gymnasium(name, options):
    assert_plays_alike(make(f"gymnasium/{name}", **options), Gymnasium(name, options))


SHORTENED = {"sisl.pursuit_v6": {"max_cycles": 30}, "butterfly.pistonball_v6": {"max_cycles": 15}}
PETTINGZOO = [
    *((name, SHORTENED.get(name, {})) for name in modules(pettingzoo, "sisl/*_v*.py")),
    *((name, SHORTENED.get(name, {})) for name in modules(pettingzoo, "butterfly/*_v*.py")),
    *modules(mpe2, "*_v*.py"),
    ("sisl.multiwalker_v10", {"terminate_on_fall": False}),
    ("mpe2.simple_world_comm_v3", {"continuous_actions": True}),
]


@pytest.mark.parametrize(
    ("name", "options"), cases(PETTINGZOO, quick=["butterfly.cooperative_pong_v6"])
)
def test_pettingzoo(name, options):
    assert_plays_alike(make(f"pettingzoo/{name}", **options), PettingZoo(name, options))


PARTICLES = "tag_v3 world_comm_v3 spread_v3 crypto_v3 push_v3 adversary_v3 reference_v3 v3"
PREDATORS = "facmac_v1 facmac_3a_v1 facmac_6a_v1 facmac_9a_v1"
ROUNDS = {"num_inner_steps": 40, "num_outer_steps": 2}
JAXMARL = [
    *(f"MPE_simple_{name}" for name in f"{PARTICLES} {PREDATORS}".split()),
    ("MPE_simple_speaker_listener_v4", {"action_type": "Continuous", "damping": 0.1}),
    ("HeuristicEnemySMAX", {"scenario": "3m"}),
    ("SMAX", {"scenario": "3s_vs_5z"}),
    ("overcooked", {"layout": "coord_ring", "max_steps": 12}),
    ("overcooked_v2", {"max_steps": 12}),
    ("jaxnav", {"max_steps": 12}),
    ("storm", ROUNDS | {"num_agents": 3}),
    ("storm_2p", ROUNDS),
    ("storm_np", ROUNDS),
    *("hanabi", "coin_game", "switch_riddle"),
]


def their_game(name, options):
    from jaxmarl import make
    from jaxmarl.environments import overcooked_layouts
    from jaxmarl.environments.smax import map_name_to_scenario

    readers = {"scenario": map_name_to_scenario, "layout": overcooked_layouts.get}
    return make(name, **{k: readers.get(k, lambda x: x)(v) for k, v in options.items()})


@pytest.mark.parametrize(
    ("name", "options"),
    cases(JAXMARL, quick=["HeuristicEnemySMAX", "MPE_simple_speaker_listener_v4", "coin_game"]),
)
def test_jaxmarl(name, options):
    pytest.importorskip("jaxmarl")
    env, game = make(f"jaxmarl/{name.lower()}", **options), their_game(name, options)
    spaces = [game.action_space(agent) for agent in game.agents]

    def masks_of(state):
        if "SMAX" in name or name == "hanabi":
            return (game.get_legal_moves if name == "hanabi" else game.get_avail_actions)(state)
        return {a: jnp.ones(s.shape or s.n) for a, s in zip(game.agents, spaces, strict=True)}

    @jax.jit
    def begin(key):
        obs, theirs = game.reset(key)
        return *env.reset(key), theirs, obs, masks_of(theirs)

    @jax.jit
    def advance(state, step, theirs, key):
        action = random_action(env.action_space, step.action_mask, key)
        own = [x[: s.shape[0]] if s.shape else x for x, s in zip(action, spaces, strict=True)]
        actions = own if "storm" in name else dict(zip(game.agents, own, strict=True))
        obs, after, rewards, dones, _ = game.step_env(key, theirs, actions)
        return *env.step(state, action, key), after, obs, masks_of(after), rewards, dones

    def assert_shows(step, obs, masks):
        for index, agent in enumerate(game.agents):
            if name == "storm":
                grids, held = obs["observations"], obs["inventory"]
                view = {"observation": grids[index], "inventory": held[:, index]}
            else:
                view = obs[agent]
            assert_holds(at(step.obs, index), view, ROUNDING)
            assert_holds(step.action_mask[index], masks[agent])
        assert at(step.obs, 0) in env.observation_space
        if "SMAX" in name:
            assert_array_equal(step.global_state, obs["world_state"])

    state, step, theirs, *shown = jax.device_get(begin(jax.random.key(0)))
    assert_shows(step, *shown)
    for time in range(1, env.max_steps + 1):
        played = jax.device_get(advance(state, step, theirs, jax.random.key(time)))
        state, step, theirs, *shown, rewards, dones = played
        assert_shows(step, *shown)
        assert_allclose(step.reward, [rewards[agent] for agent in game.agents], atol=ROUNDING)
        assert step.done == dones["__all__"]
        if step.done:
            break
        assert step.alive.tolist() == [not dones.get(agent) for agent in game.agents]
    assert step.done
    assert step.truncated != step.terminated
    assert step.truncated == (time == env.max_steps and name != "switch_riddle")


def test_every_other_game_of_jaxmarl_is_refused_with_a_cause():
    tested = {game if isinstance(game, str) else game[0] for game in JAXMARL}
    for name in set(pytest.importorskip("jaxmarl").registered_envs) - tested:
        with pytest.raises(InputError, match=r"cannot be played, as .*(simulator|network)"):
            make(f"jaxmarl/{name}")

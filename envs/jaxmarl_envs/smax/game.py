"""SMAX as an Env on our own engine, and what it shares with the game on the package's."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import TimeStep, freeze_finished
from jaxmarl_envs.errors import MAX_STEPS, InputError, is_number, read_size, require_choice
from jaxmarl_envs.registry import make
from jaxmarl_envs.smax import views
from jaxmarl_envs.smax.battle import (
    ATTACK,
    STOP,
    Battle,
    fight,
    games_last,
    push_apart,
    total,
    traits_of,
)
from jaxmarl_envs.smax.enemy import ATTACK_MODES, enemy_actions
from jaxmarl_envs.smax.picture import draw
from jaxmarl_envs.smax.scenarios import KINDS, SCENARIOS, SIDE
from jaxmarl_envs.variants import HasEngines


class OnEitherEngine(HasEngines, ABC):
    family, version = "smax", 1
    return_convention = "the team's: 1 for all the enemy's health, and 1 for a win"
    score_names = ("win_rate",)
    cooperative = True
    frame_seconds = 0.25
    former_engine = "jaxmarl"

    engine: str
    scenario: str
    n_agents: int
    options: dict[str, Any]  # as `make` was given them

    @abstractmethod
    def living(self, state: Any) -> Array:
        """[N] bool"""

    def on_engine(self, engine: str) -> Any:
        if engine == self.engine:
            return self
        return make(f"smax/{self.scenario}", engine=engine, **self.options)

    def scores(self, state: Any) -> dict[str, Array]:
        """A battle that kills both sides is a draw."""
        allies, enemies = jnp.split(self.living(state), [self.n_agents])
        return {"win_rate": jnp.float32(allies.any() & ~enemies.any())}


class Smax(OnEitherEngine):
    """The rules, and the options' names and meanings, are those of jaxmarl 0.2.0."""

    engine = "native"
    engines: tuple[str, ...] = (engine,)

    def __init__(
        self,
        scenario: str,
        /,
        *,
        max_steps: int = 100,
        see_enemy_actions: bool = True,
        walls_cause_death: bool = True,
        enemy_shoots: bool = True,
        attack_mode: str = "closest",
        won_battle_bonus: float = 1.0,
    ) -> None:
        require_choice("SMAX scenario", scenario, SCENARIOS)
        require_choice("attack_mode", attack_mode, ATTACK_MODES)
        if not (is_number(won_battle_bonus) and math.isfinite(won_battle_bonus)):
            raise InputError(f"won_battle_bonus must be a number, not {won_battle_bonus!r}.")
        self.scenario, self.armies = scenario, SCENARIOS[scenario]
        # The package looks at its clock before it counts a step.
        self.max_steps = read_size("max_steps", max_steps, maximum=MAX_STEPS - 1) + 1
        self._shows_enemy_actions = _read_flag("see_enemy_actions", see_enemy_actions)
        self._walls_kill = _read_flag("walls_cause_death", walls_cause_death)
        self._attack_mode = attack_mode if _read_flag("enemy_shoots", enemy_shoots) else None
        self._bonus = float(won_battle_bonus)
        self.n_agents = self.armies.n_allies
        self.action_space = Discrete(ATTACK + self.armies.n_enemies)
        self.observation_space = Box(-np.inf, np.inf, (views.observation_size(self.armies),))

    def reset(self, key: Array) -> tuple[Battle, TimeStep]:
        battle = games_last(self._start)(*self.armies.draw_start(key))
        return battle, self._show(battle, jnp.float32(0))

    def step(self, state: Battle, action: Array, key: Array) -> tuple[Battle, TimeStep]:
        """`action` is [A]. A unit that attacks beyond its reach waits for the target to near."""
        n_draws = self.armies.n_units + 2 * self.armies.n_enemies
        return self.step_with(state, action, jax.random.uniform(key, (n_draws,), jnp.float32))

    def step_with(self, state: Battle, action: Array, draws: Array) -> tuple[Battle, TimeStep]:
        """With its chance given, [N + 2 E] in [0, 1): for `fight`, and then for the enemy."""
        battle, reward = games_last(self._advance)(state, jnp.asarray(action, jnp.int32), draws)
        return battle, self._show(battle, reward)

    def living(self, state: Battle) -> Array:
        return state.health > 0

    def render(self, state: Battle) -> np.ndarray:
        letters = [list(KINDS)[kind] for kind in np.asarray(state.kind)]
        whole, radii = np.array([(KINDS[x].health, KINDS[x].radius) for x in letters]).T
        place, health = np.asarray(state.place).T, np.asarray(state.health) / whole
        return draw(self.n_agents, SIDE, place, state.action, health, radii, letters)

    def _show(self, battle: Battle, reward: Array) -> TimeStep:
        alive = battle.health[: self.n_agents] > 0
        return TimeStep(
            views.observations(self.armies, battle, self._shows_enemy_actions),
            views.global_state(self.armies, battle),
            games_last(partial(views.action_mask, self.armies))(battle),
            alive,
            jnp.broadcast_to(reward, alive.shape),
            *self._endings(battle),
        )

    # These two take arrays that end in an axis of B games, and the last two may.

    def _start(self, place: Array, kind: Array) -> Battle:
        traits, zeros = traits_of(self.armies, kind), jnp.zeros(kind.shape, jnp.float32)
        place = push_apart(place, traits.radius, jnp.ones(kind.shape, bool))
        place = jax.lax.optimization_barrier(place)
        return Battle(
            time=jnp.zeros_like(kind[0]),
            kind=kind,
            place=place,
            health=zeros + traits.health,
            cooldown=zeros,
            action=jnp.full_like(kind, STOP),
            goal=SIDE - place[:, self.n_agents :],  # so that it passes through the centre
        )

    def _advance(self, battle: Battle, action: Array, draws: Array) -> tuple[Battle, Array]:
        armies, n = self.armies, self.n_agents
        delay, for_enemy = jnp.split(draws, [armies.n_units])
        for_enemy = for_enemy.reshape(2, armies.n_enemies, -1)
        theirs = enemy_actions(armies, battle, for_enemy, self._attack_mode)
        ordered = battle._replace(action=jnp.concatenate([action, theirs], dtype=jnp.int32))
        after = fight(armies, ordered, delay, self._walls_kill)

        lost = (battle.health - after.health) / traits_of(armies, battle.kind).health
        has_allies, has_enemies = self._survivors(after)
        reward = total(lost[n:]) / armies.n_enemies
        reward += jnp.where(has_allies & ~has_enemies, self._bonus, 0)
        was_over = jnp.logical_or(*self._endings(battle))
        return freeze_finished(was_over, battle, after, reward)

    def _survivors(self, battle: Battle) -> tuple[Array, Array]:
        """Whether each side has any, [B]."""
        allies, enemies = jnp.split(battle.health, [self.n_agents])
        return total(allies) > 0, total(enemies) > 0

    def _endings(self, battle: Battle) -> tuple[Array, Array]:
        """Whether it has terminated, and whether it is truncated, each [B]."""
        goes_on = jnp.logical_and(*self._survivors(battle))
        return ~goes_on, goes_on & (battle.time >= self.max_steps)


def _read_flag(name: str, value: object) -> bool:
    """The package also takes 0 and 1."""
    if value not in (False, True):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)

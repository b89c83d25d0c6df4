"""PettingZoo's games that take turns. A step is one turn, and only its mover is alive."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError, require_flag
from jaxmarl_envs.host.adapters.foreign import Turn
from jaxmarl_envs.host.adapters.masks import find_mask
from jaxmarl_envs.host.adapters.zoo import ZooGame
from jaxmarl_envs.host.against_random import SCORE_NAMES, AgainstRandom
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.host.singles import Single

_MOST_TRIAL_TURNS = 1000


class TurnBasedGame(ZooGame):
    """A waiting player is shown zeros, and is still paid.

    The global state joins the observations, so unlike the game's `state()` it tells who moves.
    """

    takes_turns = True
    factory_name = "env"

    def __init__(
        self,
        name: str,
        module: str,
        /,
        *,
        max_steps: int | None = None,
        render: bool = False,
        join_observations: bool = True,
        **options: Any,
    ) -> None:
        require_flag("join_observations", join_observations)
        if not join_observations:
            raise InputError(
                "A game of turns always joins its observations. Leave that option out."
            )
        self._meets_random = False
        super().__init__(name, module, max_steps, render, options)

    def for_evaluation(self) -> HostGame:
        """Self-play's mean return says nothing of a competitive game."""
        if self.cooperative:
            return self
        game = copy.copy(self)
        game._meets_random, game.score_names = True, SCORE_NAMES
        game.return_convention = "one seat's against random legal play, over all seats"
        return game

    def single(self, render_mode: str | None) -> Single:
        game = super().single(render_mode)
        return AgainstRandom(game, self.n_agents, self.action_space) if self._meets_random else game

    def describe(self, env: Any) -> int | None:
        self._describe_agents(env)
        self.cooperative = len(self._agents) == 1 or self._shares_rewards(env)
        return None

    def reset(self, env: Any, seed: int) -> Turn:
        env.reset(seed=seed)
        return self._show(env)

    def step(self, env: Any, actions: list[Any], alive: Sequence[bool]) -> Turn:
        env.step(actions[self._agents.index(env.agent_selection)])
        reward = [float(env.rewards.get(agent, 0.0)) for agent in self._agents]
        playing = [a for a in env.agents if not (env.terminations[a] or env.truncations[a])]
        if not playing:
            was_cut = any(env.truncations[a] and not env.terminations[a] for a in env.agents)
            return self._show(env)._replace(
                reward=reward, terminated=not was_cut, truncated=was_cut
            )
        while env.agent_selection not in playing:  # one that is out leaves by an empty move
            env.step(None)
        return self._show(env)._replace(reward=reward)

    def _show(self, env: Any) -> Turn:
        mover = env.agent_selection
        obs = env.observe(mover) if mover in env.agents else None
        mask = find_mask(obs, env.infos.get(mover))
        moves = [agent == mover for agent in self._agents]
        return Turn(
            [obs if own else None for own in moves], [mask if own else None for own in moves], moves
        )

    def _shares_rewards(self, env: Any) -> bool:
        """PettingZoo does not say, so this goes by the first reward of random play."""
        generator, turn = np.random.default_rng(0), self._show(env)
        for number in range(_MOST_TRIAL_TURNS):
            seat = list(turn.alive).index(True)
            own = self.actions.sample(seat, turn.masks[seat], generator)
            turn = self.step(env, [own] * len(self._agents), turn.alive)
            if any(turn.reward):
                return len(set(turn.reward)) == 1
            if turn.terminated or turn.truncated:
                turn = self.reset(env, number)
        return False

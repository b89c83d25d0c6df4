"""A PettingZoo game of turns, with the habits that people's own games have."""

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv


class Naming(AECEnv):
    """Three players name a number in turn, which pays the first once and the third three times.

    `books` says how it records pay. If one `leaves`, that is the second, after the fourth turn.
    """

    possible_agents = ("a", "b", "c")

    def __init__(
        self, books="usual", leaves=False, turns=8, blank=None, moves=None, fault=None, fault_from=0
    ):
        self.metadata = {"name": "naming"}
        self.books, self.leaves, self.turns, self.blank = books, leaves, turns, blank
        self.moves, self.fault, self.fault_from = moves or Discrete(3), fault, fault_from

    def observation_space(self, agent):
        return self.blank or Box(0, 99, (3,))

    def action_space(self, agent):
        return self.moves

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = list(self.possible_agents), "a"
        self.rewards, self.infos = dict.fromkeys(self.agents, 0), {a: {} for a in self.agents}
        self._cumulative_rewards = dict.fromkeys(self.agents, -5 if self.books == "ante" else 0)
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.turn = self.named = 0

    def observe(self, agent):
        if self.fault and agent != self.agent_selection and self.turn >= self.fault_from:
            return {"misshapen": np.zeros(7)}[self.fault]
        if self.blank:
            return np.zeros(self.blank.shape, self.blank.dtype)
        return np.float32([1 + self.possible_agents.index(agent), self.turn, self.named])

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            if self.books == "estate" and self.turn < self.turns:
                self._cumulative_rewards["c"] += 7
            return
        self.turn, self.named = self.turn + 1, int(np.sum(action))
        if self.books != "uncleared":
            self._cumulative_rewards[mover] = 0
        pay = {a: self.named * (1 + self.possible_agents.index(a)) for a in self.agents}
        for agent in self.agents:
            self._cumulative_rewards[agent] += pay[agent]
        if self.books != "totals only" and (self.named or self.books != "stale"):
            self.rewards = pay
        self.terminations = dict.fromkeys(self.agents, self.turn == self.turns)
        order = [a for a in self.agents if not (self.leaves and self.turn == 4 and a == "b")]
        self.terminations |= dict.fromkeys(set(self.agents) - set(order), True)
        self.agent_selection = order[(order.index(mover) + 1) % len(order)]
        self._deads_step_first()


env = Naming

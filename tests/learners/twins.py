"""One small game, on the device and on the host. Workers import this, so JAX comes late."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs.host.game import HostGame, Report


class Rules:
    """Two agents each see a new bit at every step, and the team earns the share that it repeats.

    By its seed, an episode ends by the rules after 2 steps, or is cut short after 4. The second
    agent is dead on the third step, and the last action is never legal.
    """

    n_agents = 2
    max_steps = 4
    observation_space = Box(0, 1, (2,))
    action_space = Discrete(3)
    cooperative = True

    @staticmethod
    def cues(seed, time):
        """[..., A]"""
        return (seed[..., None] >> (1 + 2 * time[..., None] + np.arange(2, dtype="uint32"))) & 1

    def show(self, seed, time):
        obs = (self.cues(seed, time)[..., None] == np.arange(2)).astype("float32")
        return {
            "obs": obs,
            "global_state": obs.reshape(*seed.shape, 4),
            "action_mask": (obs[..., :1] >= 0) & (np.arange(3) < 2),
            "alive": (time[..., None] != 2) | (np.arange(2) == 0),
            "terminated": (time == 2) & (seed % 2 == 0),
            "truncated": time == 4,
        }

    def reward(self, seed, time, action):
        marks = self.mark(action, self.cues(seed, time)) * self.show(seed, time)["alive"]
        return marks.mean(axis=-1, keepdims=True, dtype="float32").repeat(2, axis=-1)

    def mark(self, action, cue):
        return action == cue


class Continuous(Rules):
    """The first of an action's three components must be near the bit. The last is padding."""

    action_space = Box(-1, 2, (3,))

    def mark(self, action, cue):
        return (1.4 - abs(action[..., 0] - cue.astype("float32"))).clip(max=1)


class OnDevice(Rules):
    def reset(self, key):
        from jaxmarl_envs.core import TimeStep, episode_seed

        seed = episode_seed(key)
        return (seed, 0 * seed), TimeStep(**self.show(seed, 0 * seed), reward=np.zeros(2, "f"))

    def step(self, state, action, key):
        from jaxmarl_envs.core import TimeStep, freeze_finished

        (seed, time), before = state, self.show(*state)
        done, reward = before["terminated"] | before["truncated"], self.reward(*state, action)
        state, reward = freeze_finished(done, state, (seed, time + 1), reward)
        return state, TimeStep(**self.show(*state), reward=reward)


class OnHost(Rules, HostGame):
    state_space = Box(0, 1, (4,))

    def make_engine(self, placement):
        return Engine(len(placement.games), self.mark)


class ContinuousOnDevice(Continuous, OnDevice):
    pass


class ContinuousOnHost(Continuous, OnHost):
    pass


class Engine(Rules):
    def __init__(self, count, mark):
        self.mark = mark
        self.seed, self.time = np.zeros((2, count), np.uint32)

    def reset(self, games, seeds, afresh):
        self.seed[games], self.time[games] = seeds, 0
        return Report(**self.show(self.seed[games], self.time[games]))

    def step(self, games, action):
        reward = self.reward(self.seed[games], self.time[games], action)
        self.time[games] += 1
        return Report(**self.show(self.seed[games], self.time[games]), reward=reward)

    def close(self):
        pass

"""A small host game for real workers, which can be slow or go wrong on request."""

import contextlib
import ctypes
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs.host.game import HostGame, Report

NAME = "tests.envs.host.games:Echo"


@dataclass
class Echo(HostGame):
    """Each agent sees one of three signs, and is paid for naming it. Episodes end by chance.

    `fault` happens at each step once the file `trigger` exists, or at once without one.
    """

    n_agents: int = 2
    max_steps: int = 6
    delay: float = 0.0
    fault: str = ""
    trigger: str = ""

    observation_space = Box(0, 1, (4,), np.float32)
    action_space = Discrete(4)  # the last is never legal
    score_names = ("win_rate",)
    sides = property(lambda self: (0,) * self.n_agents)

    def make_engine(self, placement):
        if self.fault == "start":
            raise RuntimeError("no licence")
        return EchoEngine(self, len(placement.games))


class EchoEngine:
    def __init__(self, game, n_games):
        self.game = game
        self.streams = [None] * n_games
        self.signs = np.zeros((n_games, game.n_agents), int)
        self.ages = np.zeros(n_games)

    def reset(self, games, seeds, afresh):
        for game, seed in zip(games, seeds, strict=True):
            self.streams[game] = np.random.default_rng(seed)
        self.ages[games] = 0
        return self.show(games)

    def step(self, games, action):
        assert type(action) is np.ndarray
        if self.game.fault and Path(self.game.trigger).exists():
            self.go_wrong()
        if self.game.delay:
            time.sleep(np.random.default_rng().exponential(self.game.delay))
        reward = action == self.signs[games]
        self.ages[games] += 1
        return self.show(games)._replace(
            reward=reward,
            terminated=[self.streams[game].random() < 0.2 for game in games],
            scores={"win_rate": reward.all(axis=1)},
        )

    def show(self, games):
        self.signs[games] = [self.streams[g].integers(3, size=self.game.n_agents) for g in games]
        obs = np.eye(4)[self.signs[games]]
        obs[..., 3] = self.ages[games, None] / self.game.max_steps
        return Report(obs, action_mask=[True, True, True, False])

    def go_wrong(self):
        if self.game.fault == "raise":
            raise ValueError("the ball burst")
        if self.game.fault == "exit":
            sys.exit("no such scenario")
        if self.game.fault == "die":
            os.abort()
        subprocess.Popen(["sleep", "600"])
        ctypes.PyDLL(None).sleep(600)  # with the interpreter's lock held, as in a C++ engine

    def render(self, game):
        return np.full((8, 8, 3), 30 * self.ages[game], np.uint8)

    def close(self):
        pass


def have_ended(processes):
    """Whether all of `processes`, psutil's, end soon. Nobody need reap an orphan."""

    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 10
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not any(map(is_alive, processes))

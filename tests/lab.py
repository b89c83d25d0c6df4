"""A researcher's folder: a method, a network and a game, with numbers in them to edit."""

import importlib
import sys
from pathlib import Path

FILES = {
    "lab_method": """
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

import jaxmarl_envs
from jaxmarl_port import Config, episode_keys, option
from jaxmarl_port.user_code.names import load_code


@dataclass(frozen=True, kw_only=True)
class LabConfig(Config):
    method = "lab"

    env: str = option("lab_game:Target", "")
    network: str = option("lab_network:guess", "", names_code=True)
    updates: int = option(6, "", minimum=1, may_change_on_resume=True)
    lr: float = option(0.05, "", above=0)
    eval_every: int = 4
    eval_episodes: int = 2

    total_updates = property(lambda self: self.updates)
    steps_per_update = 1
    game_version = property(lambda self: jaxmarl_envs.make(self.env).version)

    def learning_rate(self, updates_done):
        return self.lr * (1 - updates_done / self.horizon) * (updates_done < self.horizon)

    def make_learner(self, split):
        return Learner(self)


class State(NamedTuple):
    params: Any
    update: Any


class Learner:
    def __init__(self, config):
        self.config, self.guess = config, load_code(config.network)
        self.game = jaxmarl_envs.make(config.env)

    def init(self, key):
        return State(jax.random.normal(key), 0)

    def update(self, state):
        loss, slope = jax.value_and_grad(lambda x: -self.game.pay(self.guess(x)))(state.params)
        step = {method} * self.config.learning_rate(state.update) * slope
        return State(state.params - step, state.update + 1), {{"loss": loss}}

    def evaluate(self, params, key, episodes):
        noise = jax.vmap(jax.random.normal)(episode_keys(key, episodes))
        return {{"eval_return": noise + self.game.pay(self.guess(params))}}

    def policy(self, params):
        return float(params)
""",
    "lab_network": """
from lab_helpers import squash


def guess(weight):  # {comment}
    return {network} * squash(weight)
""",
    "lab_helpers": """
def squash(x):
    return x / {helper}


def unused():
    return {unused}
""",
    "lab_game": """
import os


class Target:
    version = os.environ.get("LAB_VERSION")

    def pay(self, guess):
        return -((guess - {game}) ** 2)
""",
}
NUMBERS = {"method": 1, "network": 1, "helper": 1, "game": 3, "comment": 1, "unused": 1}
METHOD, NETWORK, GAME = "lab_method:LabConfig", "lab_network:guess", "lab_game:Target"
TRUST = [f"--trust={name}" for name in (METHOD, NETWORK, GAME)]


def write_code(**edits):
    """Into the current folder, and as a new process would find it."""
    for name, text in FILES.items():
        Path(f"{name}.py").write_text(text.format(**NUMBERS | edits))
        sys.modules.pop(name, None)
    importlib.invalidate_caches()

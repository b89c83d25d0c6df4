"""envpool's Atari games, as `atari/<name>`."""

import copy
import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs.errors import MAX_STEPS, InputError, is_number, read_size, require_flag, spelled
from jaxmarl_envs.host.from_envpool import Envpool, require_envpool
from jaxmarl_envs.host.game import HostGame, Placement, Report
from jaxmarl_envs.variants import HasEngines

_FRAMES_PER_SECOND = 60
_MAX_FRAMES = 108_000  # half an hour, as is usual


def canonical_member(name: str) -> str:
    require_envpool(f"atari/{name}")
    names = ["".join(map(str.capitalize, rom.split("_"))) for rom in _roms()]
    return spelled("Atari game", name, names)


def find_factory(name: str) -> Callable[..., "Atari"]:
    return partial(Atari, name)


def _roms() -> list[str]:
    """Importing envpool takes seconds, so look where its wheels keep them first."""
    assets = importlib.util.find_spec("envpool_assets")
    for folder in (assets and assets.submodule_search_locations) or ():
        if roms := sorted(rom.stem for rom in Path(folder).glob("atari/roms/*.bin")):
            return roms
    return importlib.import_module("envpool.atari.registration").atari_game_list


class Atari(HostGame, HasEngines):
    """One player sees the last four frames in grey. An episode is a whole game, with all lives."""

    family, version = "atari", 1
    engines = ("envpool",)
    n_agents = 1
    channels_first = True
    has_threads = True
    return_convention = "the game's score, unclipped"

    def __init__(
        self,
        name: str,
        /,
        *,
        frame_skip: int = 4,
        sticky_actions: float = 0.0,
        all_actions: bool = False,
        max_steps: int | None = None,
        clip_rewards: bool = False,
        episodic_life: bool = False,
    ) -> None:
        """`clip_rewards` and `episodic_life` hold in training alone."""
        require_flag("clip_rewards", clip_rewards)
        require_flag("episodic_life", episodic_life)
        frame_skip = read_size("frame_skip", frame_skip, maximum=MAX_STEPS)
        require_flag("all_actions", all_actions)
        if not (is_number(sticky_actions) and 0 <= sticky_actions < 1):
            raise InputError(
                "sticky_actions is the chance that a frame repeats the last action, at least 0 "
                f"and below 1, such as 0.25. It cannot be {sticky_actions!r}."
            )
        steps = max(1, _MAX_FRAMES // frame_skip) if max_steps is None else max_steps
        self.max_steps = read_size("max_steps", steps, maximum=MAX_STEPS)
        if self.max_steps * frame_skip > MAX_STEPS:
            raise InputError(f"max_steps times frame_skip must be at most {MAX_STEPS:_}.")
        self.frame_seconds = frame_skip / _FRAMES_PER_SECOND
        self.scenario, self.task = name, f"{name}-v5"
        self.envpool_options = {
            "frame_skip": frame_skip,
            "repeat_action_probability": float(sticky_actions),
            "full_action_space": all_actions,
            "max_episode_steps": self.max_steps,
            "reward_clip": clip_rewards,
            "episodic_life": episodic_life,
        }
        import envpool

        spec = envpool.make_spec(self.task, **self.envpool_options)
        self.action_space = Discrete(int(spec.gymnasium_action_space.n))
        self.observation_space = Box(0, 255, spec.gymnasium_observation_space.shape, np.uint8)

    def for_evaluation(self) -> "Atari":
        game = copy.copy(self)
        game.envpool_options = self.envpool_options | {"reward_clip": False, "episodic_life": False}
        return game

    def make_engine(self, placement: Placement) -> "AtariEngine":
        mode = "rgb_array" if placement.will_render else None
        return AtariEngine(self.task, placement.threads, render_mode=mode, **self.envpool_options)


class AtariEngine(Envpool):
    def reset(self, games: np.ndarray, seeds: np.ndarray, afresh: bool) -> Report:
        if afresh:
            return super().reset(games, seeds, afresh)
        # envpool restarts on the step after the last. Its `reset` would discard the lives left.
        return Report(self._play(games, np.zeros((len(games), 1), np.int32))[0])

    def step(self, games: np.ndarray, action: np.ndarray) -> Report:
        obs, reward, done, info = self._play(games, action)
        is_late = info["elapsed_step"] >= self._options["max_episode_steps"]
        is_cut_short = done & is_late & (info["terminated"] == 0)
        return Report(obs, reward, done & ~is_cut_short, is_cut_short)

"""Football on gfootball. Only workers import this."""

import contextlib
import io
import shutil
import sys
import tempfile
import warnings
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.host.football.interpreter import BUILD_GFOOTBALL, VARIABLE
from jaxmarl_envs.host.football.mat_reward import cards_ahead, mat_reward
from jaxmarl_envs.host.football.pitch import draw_pitch, minimap_of
from jaxmarl_envs.host.football.scenarios import SCENARIOS
from jaxmarl_envs.host.game import Placement, Report
from jaxmarl_envs.host.singles import Singles

if TYPE_CHECKING:
    from jaxmarl_envs.host.football.game import Football

# That of gfootball's videos. Its larger window is slow without a GPU.
_RESOLUTION = {"render_resolution_x": 800, "render_resolution_y": 450}


def make_engine(game: "Football", placement: Placement) -> Singles:
    shown = placement.shown_game(game.render)
    _import_quietly()
    return Singles([Match(game, n, placement.folder, n == shown) for n in placement.games])


def _import_quietly() -> None:
    """The old `gym` announces its retirement, and warns of each wrapper."""
    sink = io.StringIO()
    try:
        with contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
            import gfootball.env  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"{sys.executable} cannot import gfootball ({error}). In the project's checkout, run: "
            f"{BUILD_GFOOTBALL}, and unset {VARIABLE} if it is set."
        ) from error
    warnings.filterwarnings("ignore", module=r"(gym|gfootball)\b")


class Match:
    def __init__(self, game: "Football", number: int, folder: Path | None, shown: bool) -> None:
        from gfootball.env import create_environment

        from jaxmarl_envs.host.football.lean import LeanEnv

        self._game, self._scenario = game, SCENARIOS[game.scenario]
        self._recorder = Recorder(game, number, folder) if folder and game.dump_every else None
        self._env = create_environment(
            game.scenario,
            representation="extracted" if game.observation == "minimap" else game.observation,
            rewards="scoring,checkpoints" if game.checkpoints else "scoring",
            number_of_left_players_agent_controls=game.players,
            number_of_right_players_agent_controls=game.right_players,
            render=shown,
            other_config_options=_RESOLUTION,
        )
        self._env.unwrapped.__class__ = LeanEnv  # `create_environment` takes no class

    def reset(self, seed: int, afresh: bool) -> Report:
        # gfootball would keep the last two from earlier episodes.
        settings = {
            "game_engine_random_seed": seed,
            "reverse_team_processing": bool(seed & 1),
            "episode_number": (seed >> 1) & 1,  # which side kicks off a match
        }
        if self._recorder:
            settings |= self._recorder.begin_episode()
        self._env.unwrapped._config.update(settings)
        return Report(self._by_agent(self._env.reset()))

    def step(self, action: np.ndarray) -> Report:
        views = self._env.unwrapped.observation
        cards = [cards_ahead(view) for view in views()] if self._game.has_mat_reward else None
        obs, reward, done, info = self._env.step(action.tolist())
        if self._recorder:
            self._recorder.keep(info.get("dumps", ()))
        view = self._first_view()
        goals = view["score"] if self._game.players else view["score"][::-1]
        reward = np.reshape(reward, -1)
        if cards is not None:
            reward = np.array(list(map(mat_reward, views(), reward, cards)))
        return self._scenario.report(self._by_agent(obs), reward, done, view["steps_left"], goals)

    def render(self) -> np.ndarray:
        return draw_pitch(minimap_of(self._first_view()))

    def close(self) -> None:
        self._env.close()
        if self._recorder:
            self._recorder.close()

    def _first_view(self) -> dict[str, Any]:
        """The whole state as the first agent sees it, which is turned about for a right player."""
        return self._env.unwrapped.observation()[0]

    def _by_agent(self, obs: np.ndarray) -> np.ndarray:
        return obs[None] if self._game.n_agents == 1 else obs


class Recorder:
    """gfootball writes to a hidden folder, from which only finished episodes are moved out."""

    def __init__(self, game: "Football", number: int, folder: Path) -> None:
        self._game, self._number, self._folder = game, number, folder
        self._episodes = 0
        folder.mkdir(parents=True, exist_ok=True)
        self._unfinished = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=folder))

    def begin_episode(self) -> dict[str, Any]:
        """gfootball's settings for it."""
        is_due = self._episodes % self._game.dump_every == 0
        self._episodes += 1
        return {
            "tracesdir": str(self._unfinished),
            "dump_full_episodes": is_due,
            "write_video": is_due and "avi" in self._game.kept_formats,
        }

    def keep(self, dumps: list[dict[str, str]]) -> None:
        for dump in dumps:
            name = f"{datetime.now():%Y%m%d-%H%M%S-%f}-game{self._number}"
            for file in (Path(dump[kind]) for kind in ("dump", "video") if kind in dump):
                if file.suffix[1:] in self._game.kept_formats:
                    file.rename(self._folder / f"{name}{file.suffix}")
                else:
                    file.unlink()

    def close(self) -> None:
        shutil.rmtree(self._unfinished, ignore_errors=True)

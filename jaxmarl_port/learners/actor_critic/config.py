"""A run of MAPPO: the actor-critic's settings, and the game that they are used on."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import jaxmarl_envs
from jaxmarl_envs import Env, InputError
from jaxmarl_envs.registry import canonical_name
from jaxmarl_port.core.config import Footprint
from jaxmarl_port.core.learner import Learner, Split
from jaxmarl_port.core.options import option
from jaxmarl_port.learners.actor_critic.presets import wanted_by
from jaxmarl_port.learners.actor_critic.settings import Settings

# The tests run `check_env` on these, so a run need not pay for compiling it.
_CHECKED_GAMES = re.compile(r"(mpe|jaxmarl)/.*|switch|digits|doudizhu")
# One of --env-options runs up to the next name=, so a value may hold commas, or anything in quotes.
_ENTRY = re.compile(r"""[,\s]*((?:'[^']*'|"[^"]*"|.)+?)(?=[,\s]+[\w-]+\s*=|\Z)""", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class MappoConfig(Settings):
    """Agents learn by MAPPO, IPPO or A2C. The defaults are those of --preset fast."""

    method: ClassVar[str] = "mappo"

    env: str = option("mpe/simple_spread", "a game's name, or module:factory for one of your own")
    env_options: str | None = option(
        None, "the game's own, such as n_agents=4,continuous_actions=true"
    )

    def preset_values(self) -> dict[str, Any]:
        preset = self.preset or "fast"
        return self.applicable(wanted_by(preset, canonical_name(self.env))) | {"preset": preset}

    def check(self) -> None:
        super().check()
        # One spelling, so that a resume compares meanings.
        object.__setattr__(self, "env", canonical_name(self.env))
        written = ",".join(f"{name}={value!r}" for name, value in self._game_options().items())
        object.__setattr__(self, "env_options", written or None)

    @property
    def code_to_import(self) -> str | None:
        return self.env if jaxmarl_envs.imports_user_code(self.env) else None

    @cached_property
    def game(self) -> Env:
        game = self._make_game()
        if not _CHECKED_GAMES.fullmatch(self.env):
            jaxmarl_envs.check_env(game)
        return game

    @property
    def return_convention(self) -> str:
        return getattr(self._make_game(), "return_convention", None) or "the mean over agents"

    def footprint(self) -> Footprint:
        # Flax and Optax are slow to import, which --help and other methods should not pay for.
        from jaxmarl_port.learners.actor_critic.footprint import estimate_footprint

        return estimate_footprint(self, self.game)

    def make_learner(self, split: Split) -> Learner:
        from jaxmarl_port.learners.actor_critic.learner import ActorCriticLearner

        return ActorCriticLearner(self, self.game, split)

    def _make_game(self) -> Env:
        return jaxmarl_envs.make(self.env, **self._game_options())

    def _game_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for entry in _ENTRY.findall((self.env_options or "").strip(", \t\r\n")):
            name, _, value = (word.strip() for word in entry.partition("="))
            name = name.replace("-", "_")
            if not (name.isidentifier() and value):
                raise InputError(
                    f"--env-options has {entry!r}, which is not name=value. "
                    "Write it like n_agents=4,continuous_actions=true."
                )
            if name in options:
                raise InputError(f"--env-options gives {name} twice. Keep one.")
            options[name] = _read_value(value)
        return dict(sorted(options.items()))


def _read_value(text: str) -> Any:
    """A Python literal, or true or false, or else the text itself."""
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError, TypeError):
        return text

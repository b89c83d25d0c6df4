"""A run's sides: as --sides spells them, and as random play shows them if the game does not say."""

import itertools
import logging
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.host.pool import DEADLINE
from jaxmarl_envs.sides import Sides, numbered
from jaxmarl_port.tasks.random_pay import Pay, play_on_device, play_on_host
from jaxmarl_port.tasks.task import Task

logger = logging.getLogger(__name__)

_LIST = re.compile(r"[+-]?[0-9]{1,18}((\s*[,;]\s*|\s+)[+-]?[0-9]{1,18})*,?")

_GAMES_ON_A_DEVICE, _GAMES_ON_THE_HOST = 32, 4
_MOST_ROUNDS = 80  # so that an episode of 10,000 steps ends
_ROUNDS_OF_A_GLANCE = 4
_SILENT_ROUNDS = 10
_MOST_EPISODES = 4096
_LEAST_EPISODES = 32
_LEAST_EPISODES_ALIKE = 256  # if all pay the same, as a win may be rare
_LEAST_UNUSUAL = 5  # episodes in which an agent is not paid its median
_STANDARD_ERRORS = 4.0  # many, as every pair of agents is judged after every round
_RIVALRY = 0.3  # the correlation of rivals, as a share of the most negative that there could be


def tidy_sides(typed: Any) -> str:
    """One spelling of a text, a list or an array, so that a resume compares meanings."""
    items = typed.tolist() if hasattr(typed, "tolist") else typed
    text = " ".join(map(str, items)) if isinstance(items, list | tuple) else str(items)
    text = unicodedata.normalize("NFKC", text).strip()
    if text[:1] + text[-1:] in ("[]", "()"):
        text = text[1:-1].strip()
    if not _LIST.fullmatch(text):
        raise InputError(
            "--sides must be a whole number for each agent, equal for partners, such as 0,1,0,1, "
            f"not {text!r}."
        )
    return write_sides(numbered(map(int, re.findall(r"[+-]?[0-9]+", text))))


def write_sides(sides: Sides) -> str:
    return ",".join(map(str, sides))


def read_sides(text: str) -> Sides:
    """For text that is tidy."""
    return tuple(map(int, text.split(",")))


def sides_of_game(task: Task) -> Sides | None:
    """Those that it declares, or else those that random play shows. None if that does not tell."""
    return task.spec.sides or RandomPlay.of(task).sides


@dataclass(frozen=True)
class RandomPlay:
    """Equal for all runs on one game, so that a study plays it once."""

    game: tuple[str | None, ...]
    task: Task = field(compare=False)
    deadline: float = field(compare=False)

    @classmethod
    def of(cls, task: Task, deadline: float | None = None) -> Self:
        return cls((task.name, task.options, task.engine), task, deadline or DEADLINE)

    @property
    def sides(self) -> Sides | None:
        """None if play does not tell."""
        return self._played[0]

    @cached_property
    def pays_unequally(self) -> bool:
        """Only a few hundred steps are played for this, unless more have been for the sides."""
        if "_played" in vars(self):
            return self._played[1].is_unequal
        return any(pay.is_unequal for pay in self._play(_ROUNDS_OF_A_GLANCE, games_on_the_host=1))

    @property
    def finding(self) -> str:
        sides, n_episodes = self.sides or (), len(self._played[1].outcomes)
        found = f"{max(sides) + 1} sides" if any(sides) else "one team"
        return (
            f"{self.task.name} does not say who is on whose side. {n_episodes:,} episodes of "
            f"random play show {found}, as with --sides {write_sides(sides)}."
        )

    @property
    def question(self) -> str:
        outcomes, n_agents = self._played[1].outcomes, self.task.spec.n_agents
        cause = f"the pay of {len(outcomes):,} episodes leaves it open"
        if not len(outcomes):
            cause = "its episodes are too long"
        elif np.allclose(outcomes, outcomes[0]):
            cause = f"all {len(outcomes):,} episodes paid the same"
        return (
            f"Who is on whose side in {self.task.name}? It does not say, and random play does not "
            f"tell, as {cause}. Give a number for each agent, equal for partners: --sides "
            f"{write_sides((0,) * n_agents)} for one team, or --sides "
            f"{write_sides(tuple(range(n_agents)))} for rivals."
        )

    @cached_property
    def _played(self) -> tuple[Sides | None, Pay]:
        for count, pay in enumerate(self._play(_MOST_ROUNDS, _GAMES_ON_THE_HOST)):
            outcomes = pay.outcomes
            if sides_shown_by(outcomes) or len(outcomes) >= _MOST_EPISODES:
                break
            if count == _SILENT_ROUNDS and self.task.spec.on_host:
                logger.warning(
                    "Still playing %s at random, to find its sides. --sides saves the wait.",
                    self.task.name,
                )
        return sides_shown_by(outcomes, is_all=True), pay

    def _play(self, n_rounds: int, games_on_the_host: int) -> Iterator[Pay]:
        """The tally after each round."""
        env: Any = self.task.env
        if self.task.spec.on_host:
            n_games, rounds = games_on_the_host, play_on_host(env, games_on_the_host, self.deadline)
        else:
            n_games, rounds = _GAMES_ON_A_DEVICE, play_on_device(env, _GAMES_ON_A_DEVICE)
        pay = Pay(n_games, env.n_agents)
        with closing(rounds):
            for reward, done in itertools.islice(rounds, n_rounds):
                pay.add(reward, done)
                yield pay


def sides_shown_by(outcomes: np.ndarray, is_all: bool = False) -> Sides | None:
    """From each episode's pay, [E, A], of which no more will come if it `is_all`.

    Two agents are rivals if one's gain goes with the other's loss, and otherwise partners. None
    while that is in doubt for any two, or if partners differ in their rivals.
    """
    n_episodes, n_agents = outcomes.shape
    if not outcomes.any():
        return None
    n_unusual = (~np.isclose(outcomes, np.median(outcomes, axis=0))).sum(axis=0).min()
    if np.allclose(outcomes, outcomes[:, :1]):
        enough = _LEAST_EPISODES if n_unusual else _LEAST_EPISODES_ALIKE
        return (0,) * n_agents if is_all or n_episodes >= enough else None
    if n_episodes < _LEAST_EPISODES or n_unusual < _LEAST_UNUSUAL:
        return None

    standard = (outcomes - outcomes.mean(axis=0)) / outcomes.std(axis=0)
    correlation = standard.T @ standard / n_episodes
    # Rivals who seldom win cannot be far below 0. The bound pairs the best with the worst.
    rising = np.sort(standard, axis=0)
    of_rivals = _RIVALRY * rising.T @ rising[::-1] / n_episodes
    # Its confidence interval, by Fisher's transformation.
    centre = np.arctanh(np.clip(correlation, -0.999, 0.999))
    error = _STANDARD_ERRORS / np.sqrt(n_episodes - 3)
    low, high = np.tanh(centre - error), np.tanh(centre + error)
    are_rivals = (high < 0) & (correlation < of_rivals / 2)
    are_partners = (high >= 0) & (low > of_rivals)

    sides = np.array(numbered(are_partners.argmax(axis=1)))
    fits = np.where(sides[:, None] == sides, are_partners, are_rivals).all()
    # Among many rivals, any two hardly matter to each other. But their total hardly varies.
    hides_rivals = not sides.any() and standard.sum(axis=1).var() < n_agents / 2
    return tuple(sides.tolist()) if fits and not hides_rivals else None

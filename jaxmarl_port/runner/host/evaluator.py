"""Scores every seed on games that run on the host."""

from collections.abc import Callable, Container
from typing import Any

import numpy as np

from jaxmarl_port.core.config import Config, list_trials
from jaxmarl_port.core.host import Scorer, SeedPlacement
from jaxmarl_port.runner.evaluator import Score
from jaxmarl_port.runner.host.threads import SeedThreads
from jaxmarl_port.runner.seeds import Stream, evaluation_key

_EPISODES_AT_ONCE = 16_384  # whose keys and results are held


class HostEvaluator:
    """Each thread has its own games, and the threads themselves answer a signal.

    Of the processes that share a seed, the first plays all its episodes. Parting them would change
    those of an engine that draws each episode from the last.
    """

    def __init__(
        self, open_scorer: Callable[[SeedPlacement], Scorer], config: Config, threads: SeedThreads
    ) -> None:
        self._threads, self._seeds = threads, [trial.seed for trial in list_trials(config)]
        self._slots = [slot for slot in threads.slots if threads.leads(slot)]
        groups = sorted({threads.group_of(slot) for slot in self._slots})
        opened = threads.results([threads.open(open_scorer, group) for group in groups])
        self._scorers = dict(zip(groups, opened, strict=True))
        self.names: list[str] = threads.processes.all_gather(opened and opened[0].names)[0]

    def get_ready(self, final_episodes: int) -> None:
        """Its games were opened on construction."""

    def score(
        self, params: Any, n_episodes: int, stream: Stream, update: int, failed: Container[int]
    ) -> dict[str, Score]:
        params = self._threads.own_parts(params)

        def play(slot: int) -> np.ndarray:
            """The sums of `Score`, [names, 3, 1]."""
            own, sums = params[slot], np.zeros((len(self.names), 3, 1))
            if slot in failed:  # weights that are NaN choose no legal action
                return np.nan * sums
            key = evaluation_key(np.uint32(self._seeds[slot]), stream, update)
            for first in range(0, n_episodes, _EPISODES_AT_ONCE):
                episodes = range(first, min(first + _EPISODES_AT_ONCE, n_episodes))
                played = self._scorers[self._threads.group_of(slot)].evaluate(own, key, episodes)
                for row, name in enumerate(self.names):
                    sums[row] = Score.sums(name, np.array([played[name]], float), sums[row])
            return sums

        threads = self._threads
        own = threads.results(
            threads.start(threads.group_of(slot), play, slot) for slot in self._slots
        )
        by_process = threads.processes.all_gather([sums.tolist() for sums in own])
        by_seed = [sums for theirs in by_process for sums in theirs]
        by_name = zip(self.names, np.concatenate(by_seed, axis=-1), strict=True)
        return {name: Score.from_sums(sums) for name, sums in by_name}

"""The parts that summary.json and `eval --json` have in common."""

from typing import Any

import numpy as np

from jaxmarl_envs.scales import read_scales
from jaxmarl_port.core.config import Config, list_seeds, list_trials
from jaxmarl_port.core.methods import is_greedy
from jaxmarl_port.runner.evaluator import Score
from jaxmarl_port.tasks.agents import is_of_some_episodes, part_agents
from jaxmarl_port.tasks.task import Task


def score_facts(config: Config) -> dict[str, Any]:
    """The summary's `greedy`, and the `score_scales` that its game or its config declares.

    With them, a report needs none of the user's code.
    """
    task = getattr(config, "task", None)
    of_game = task.spec.score_scales if isinstance(task, Task) else {}
    return {
        "greedy": is_greedy(config.method, getattr(config, "greedy", None)),
        "score_scales": of_game | read_scales(getattr(config, "score_scales", None)),
    }


def trials_as_json(config: Config) -> dict[str, Any]:
    """The summary's `seeds`, and a sweep's `settings`."""
    return {"seeds": list_seeds(config)} | (
        {"settings": config.sweep.labels} if config.sweep else {}
    )


def scores_as_json(
    scores: dict[str, Score], config: Config, failed: dict[int, int]
) -> dict[str, Any]:
    """The summary's `final`, `standard_error` and `failed`. A lost seed's values are null.

    The agents' own returns are left out if they are equal.
    """

    def by_seed(values: np.ndarray) -> list[float | None]:
        return [
            float(value) if index not in failed and np.isfinite(value) else None
            for index, value in enumerate(values)
        ]

    def was_played(score: Score) -> bool:
        return by_seed(score.mean).count(None) <= by_seed(scores["eval_return"].mean).count(None)

    trials = list_trials(config)
    # With fewer episodes than sides, some side is not played. That is no lost seed.
    scores = {k: x for k, x in scores.items() if not is_of_some_episodes(k) or was_played(x)}
    team, agents = part_agents(scores)
    do_differ = len({tuple(by_seed(score.mean)) for score in agents.values()}) > 1
    scores = team | agents if do_differ else team
    return {
        "final": {name: by_seed(score.mean) for name, score in scores.items()},
        "standard_error": {name: by_seed(score.standard_error) for name, score in scores.items()},
        "failed": [trials[i].as_json() | {"update": update} for i, update in failed.items()],
    }

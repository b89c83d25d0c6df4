"""What a summary says of its scores, so that a report needs none of the user's code."""

from typing import Any

from jaxmarl_envs.scales import read_scales
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.greedy import is_greedy
from jaxmarl_port.tasks.task import Task


def score_facts(config: Config) -> dict[str, Any]:
    """The summary's `greedy`, and the `score_scales` that its game or its config declares."""
    task = getattr(config, "task", None)
    of_game = task.spec.score_scales if isinstance(task, Task) else {}
    return {
        "greedy": is_greedy(config.method, getattr(config, "greedy", None)),
        "score_scales": of_game | read_scales(getattr(config, "score_scales", None)),
    }

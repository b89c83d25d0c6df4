"""Scores the policies of a stored run."""

from contextlib import closing
from typing import Any

import jax
import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.runner.backend import backend_of
from jaxmarl_port.runner.compilation import enable_compilation_cache, mending_cache
from jaxmarl_port.runner.devices import Layout, find_devices
from jaxmarl_port.runner.evaluator import Score
from jaxmarl_port.runner.seeds import Stream
from jaxmarl_port.runner.summary import score_facts, scores_as_json, trials_as_json
from jaxmarl_port.runner.transfer import place
from jaxmarl_port.storage.stored import StoredRun


def run_evaluation(
    run: StoredRun, n_episodes: int | None, choices: dict[str, Any]
) -> dict[str, Any]:
    """Scores every seed of a stored run, by default on the episodes of its summary."""
    n_seeds = len(run.seeds)
    layout = Layout.spread(find_devices(None, n_seeds), n_seeds, can_split=lambda count: False)
    enable_compilation_cache()
    counts, by_setting = zip(
        *(_score(part, layout, n_episodes, choices) for part in run.by_setting()), strict=True
    )
    scores = {
        name: Score(*np.concatenate([of_setting[name] for of_setting in by_setting], axis=1))
        for name in by_setting[0]
    }
    arrays = run.checkpoint.arrays  # of which only the best weights come with their return
    return {
        **trials_as_json(run.config),
        "updates": run.checkpoint.update,
        **({"best_updates": arrays["update"].tolist()} if "eval_return" in arrays else {}),
        "episodes": counts[0],
        "return_convention": run.config.return_convention,
        **score_facts(run.config),
        **scores_as_json(scores, run.config, run.failed),
    }


def _score(
    run: StoredRun, layout: Layout, n_episodes: int | None, choices: dict[str, Any]
) -> tuple[int, dict[str, Score]]:
    """How many episodes each seed of a run without a sweep played, and its scores."""
    config = run.config
    evaluation = config.make_evaluation(**choices)
    max_episodes = evaluation.max_episodes
    n_episodes = n_episodes or max_episodes or config.final_episodes
    if max_episodes is not None and n_episodes > max_episodes:
        deals = choices.get("deals")
        raise InputError(f"--episodes is {n_episodes}, but {deals} holds {max_episodes}. Lower it.")
    params = place(jax.tree.map(layout.pad, run.all_params()), layout)
    with closing(backend_of(evaluation)(layout)) as backend, mending_cache():
        evaluator = backend.open_evaluator(evaluation, config, params)
        return n_episodes, evaluator.score(params, n_episodes, Stream.FINAL, 0, run.failed)

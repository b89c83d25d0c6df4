"""The file that marl-eval reads: suite, task, method, run, evaluation."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from jaxmarl_port.report.comparison import Comparison
from jaxmarl_port.report.curves import LARGEST
from jaxmarl_port.report.naming import grouped
from jaxmarl_port.report.results import Cell, Seed
from jaxmarl_port.report.scales import scale_of


def as_marl_eval(comparison: Comparison, notes: list[str]) -> str:
    """Task by task, as the whole would take ten times its size in dicts."""
    by_game = comparison.by_game
    suites = grouped(by_game, lambda game: by_game[game][0].env.partition("/")[0])
    names = _keys(suites, taken={"extra"})  # which its reader adds
    return _object((names[x], _suite(comparison, x, games, notes)) for x, games in suites.items())


def _suite(comparison: Comparison, suite: str, games: list[str], notes: list[str]) -> str:
    """Its tasks must have the same methods, runs and evaluations."""
    whole = [cell for game in games for cell in comparison.by_game[game]]
    labels = [cell.label for cell in max((comparison.by_game[game] for game in games), key=len)]
    games = [game for game in games if all((x, game) in comparison.cells for x in labels)]
    cells = [comparison.cells[label, game] for game in games for label in labels]
    n_seeds = min(cell.n_seeds for cell in cells)
    if n_seeds * len(cells) < sum(cell.n_seeds for cell in whole):
        notes.append(
            f"marl-eval needs the same runs on all games of {suite}, so its file has only "
            f"{n_seeds} seed(s) of {len(labels)} method(s) on {len(games)} game(s) of them."
        )
    seeds = [seed for cell in cells for seed in cell.seeds]
    n_points = min((len(seed.steps) for seed in seeds), default=1)
    metrics = {"return": "eval_return"} | {x: x for x in _other_metrics(comparison, seeds)}
    facts = {key: x for key, x in _facts(comparison, cells).items() if key not in metrics}
    label_keys = _keys(labels)
    game_keys = _keys(games, prefix=f"{suite}/")

    def task(game: str) -> str:
        of_game = comparison.by_game[game]
        left = [seed for cell in of_game for seed in cell.seeds]
        is_aligned = all(
            len(s.steps) == n_points and np.array_equal(s.steps, left[0].steps) for s in left
        )
        stand_in = _stand_in(comparison, game, metrics.values(), n_points)

        def evaluations(cell: Cell, seed: Seed) -> Iterator[tuple[str, dict[str, Any]]]:
            budget = comparison.budgets[game]
            rows = np.arange(n_points) if is_aligned else _nearest(seed, budget, n_points)
            columns = {key: seed.curves[name][rows].tolist() for key, name in metrics.items()}
            own = {key: [float(fact(cell, seed is stand_in))] for key, fact in facts.items()}
            for number, steps in enumerate(seed.steps[rows].tolist()):
                values = {key: [column[number]] for key, column in columns.items()}
                yield f"step_{number}", {"step_count": int(steps), **values, **own}
            final = seed.final(comparison.checkpoint)
            yield "absolute_metrics", {key: [final[name]] for key, name in metrics.items()} | own

        def runs(cell: Cell) -> dict[str, Any]:
            n_lost = math.ceil(cell.n_lost * n_seeds / cell.n_seeds)  # so that a cut hides none
            own = [*cell.seeds[: n_seeds - n_lost], *[stand_in] * n_lost]
            return {f"run_{n}": dict(evaluations(cell, seed)) for n, seed in enumerate(own)}

        methods = {label_keys[label]: runs(comparison.cells[label, game]) for label in labels}
        return json.dumps(methods, separators=(",", ":"))

    return _object((game_keys[game], task(game)) for game in games)


def _facts(comparison: Comparison, cells: list[Cell]) -> dict[str, Callable[[Cell, bool], int]]:
    """The format has no remarks, so these are metrics, from a cell and whether a seed is lost."""
    facts: dict[str, Callable[[Cell, bool], int]] = {}
    if any(cell.n_lost for cell in cells):
        facts["lost"] = lambda cell, is_lost: is_lost
    if False in comparison.plays:
        facts["sampled"] = lambda cell, _: bool(cell.folders) and cell.run.is_greedy is False
    if any(cell.game in comparison.unequal_games for cell in cells):
        facts["trained_steps"] = lambda cell, is_lost: 0 if is_lost else cell.run.steps
    return facts


def _stand_in(comparison: Comparison, game: str, metrics: Iterable[str], n_points: int) -> Seed:
    """For a lost seed: the game's worst value throughout, or its lowest if neither way is worse."""
    cells = comparison.by_game[game]
    left = [seed for cell in cells for seed in cell.seeds]
    steps = left[0].steps if left else np.linspace(0, comparison.budgets[game], n_points)
    worst = {}
    for name in metrics:
        values = _values(comparison, left, name)
        values = values[np.abs(values) < LARGEST]
        scale = comparison.scale_on(game, name, values)
        values = np.array([0, 1]) if scale.is_rate or not len(values) else values
        worst[name] = float(values.max() if scale.better == "lower" else values.min())
    return Seed(steps, {name: np.full(len(steps), x) for name, x in worst.items()}, worst, None)


def _values(comparison: Comparison, seeds: list[Seed], name: str) -> np.ndarray:
    """In every evaluation. NaN stands for those that a seed lacks."""
    finals = [seed.final(comparison.checkpoint).get(name, math.nan) for seed in seeds]
    return np.concatenate([finals, *(seed.curves.get(name, [math.nan]) for seed in seeds)])


def _nearest(seed: Seed, budget: int, n_points: int) -> np.ndarray:
    """The evaluations nearest to evenly spaced steps, [n_points]."""
    wanted = np.linspace(budget, 0, n_points)[::-1]
    return np.rint(np.interp(wanted, seed.steps, np.arange(len(seed.steps)))).astype(int)


def _other_metrics(comparison: Comparison, seeds: list[Seed]) -> Iterator[str]:
    """The report's own, and the rates that all these seeds have."""
    for name in seeds[0].curves if seeds else ():
        values = _values(comparison, seeds, name)
        is_wanted = name == comparison.metric or scale_of(name, {}, values).is_rate
        if name != "eval_return" and is_wanted and np.isfinite(values).all():
            yield name


def _keys(names: Iterable[str], prefix: str = "", taken: Iterable[str] = ()) -> dict[str, str]:
    """Its reader lower-cases keys, and refuses commas."""
    keys, seen = {}, set(taken)
    for name in names:
        key = name.removeprefix(prefix).replace(",", ";")
        while key.lower() in seen:
            key += "_"
        keys[name] = key
        seen.add(key.lower())
    return keys


def _object(members: Iterable[tuple[str, str]]) -> str:
    return "{" + ",".join(f"{json.dumps(key)}:{value}" for key, value in members) + "}"

"""Decides what can be compared, and says what cannot."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_port.report.comparison import Comparison, plays_of
from jaxmarl_port.report.curves import LARGEST
from jaxmarl_port.report.layout import Layout
from jaxmarl_port.report.marks import some
from jaxmarl_port.report.results import Cell
from jaxmarl_port.storage.tuning import Tuning

FEWEST_SEEDS = 5
_NUMBER = re.compile(r"(\w+)=(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)(?!\S)")


def compare(
    cells: list[Cell],
    metric: str,
    checkpoint: str | None,
    notes: list[str],
    better: str | None = None,
    layout: Layout | None = None,
) -> Comparison:
    layout = layout or Layout()
    scored = score(layout.ordered(cells), metric, checkpoint, notes, better)
    comparison = replace(scored, layout=layout)
    for check in (
        _of_scales,
        _of_games,
        _of_budgets,
        _of_play,
        _of_seeds,
        _of_reference,
        _of_tuning,
    ):
        notes += check(comparison)
    if comparison.best_settings:
        notes.append(
            "A best setting is chosen on the seeds that score it, which flatters it. "
            "Train it again on other seeds, as a study does with tune-seeds."
        )
    if len(comparison.drawn) < len(comparison.labels):
        notes.append(
            f"The figures show the {'best' if comparison.has_direction else 'first'} "
            f"{len(comparison.drawn)} of {len(comparison.labels)} labels. The tables have all."
        )
    return comparison


def score(
    cells: list[Cell], metric: str, checkpoint: str | None, notes: list[str], better: str | None
) -> Comparison:
    """Without a `checkpoint`, it is the best if every run has kept that."""
    cells = _by_convention(_with_metric(cells, metric, notes), notes)
    if metric == "exploitability" and checkpoint is None:
        checkpoint = "last"  # the best are those that win most, which an equilibrium does not try
    lacking = [cell for cell in cells if any(seed.best is None for seed in cell.seeds)]
    if lacking and checkpoint == "best":
        raise InputError(
            f"The best weights were not kept for {some(map(str, lacking))}. "
            "Train with --keep best, or leave --checkpoint out."
        )
    if lacking and checkpoint is None:
        whose = "these runs" if len(lacking) == len(cells) else some(map(str, lacking))
        notes.append(
            f"All scores are of the last weights, as --keep best was not given to {whose}."
        )
    checkpoint = checkpoint or ("last" if lacking else "best")
    cells = [_with_scores(cell, metric, checkpoint, notes) for cell in cells]
    return Comparison({(c.label, c.game): c for c in cells}, metric, checkpoint, better)


def _with_metric(cells: list[Cell], metric: str, notes: list[str]) -> list[Cell]:
    kept: list[Cell] = []
    lacking: list[Cell] = []
    for cell in cells:
        has_it = metric in cell.run.metrics and all(metric in seed.last for seed in cell.seeds)
        (kept if has_it else lacking).append(cell)
    if not kept:
        known = dict.fromkeys(name for cell in cells for name in cell.run.metrics)
        raise InputError(f"No run has the score {metric}. {suggest(metric, known)}")
    if lacking:
        notes.append(f"Left out for lack of {metric}: {some(map(str, lacking))}.")
    return kept


def _with_scores(cell: Cell, metric: str, checkpoint: str, notes: list[str]) -> Cell:
    """A seed whose score is not finite is as lost as one whose weights are not."""
    kept = [seed for seed in cell.seeds if abs(seed.final(checkpoint)[metric]) < LARGEST]
    if n_lost := len(cell.seeds) - len(kept):
        notes.append(f"Lost: {n_lost} seed(s) of {cell} have no finite {metric}.")
    return cell._replace(seeds=kept, n_lost=cell.n_lost + n_lost)


def _by_convention(cells: list[Cell], notes: list[str]) -> list[Cell]:
    """Returns that count different things never share a game."""
    by_env, by_game = defaultdict(set), defaultdict(set)
    for cell in cells:
        by_env[cell.env].add(cell.run.convention)
        by_game[cell.game].add(cell.run.convention)
    for env, conventions in by_env.items():
        if len(conventions) > 1:
            notes.append(
                f"The runs of {env} have different return conventions, so they cannot be compared "
                f"and count as different games: {'; '.join(sorted(conventions))}."
            )
    return [
        cell._replace(game=f"{cell.game} ({cell.run.convention})")
        if len(by_game[cell.game]) > 1
        else cell
        for cell in cells
    ]


def _of_scales(comparison: Comparison) -> Iterator[str]:
    metric, scales = comparison.metric, comparison.scales
    if undirected := [game for game, scale in scales.items() if not scale.better]:
        yield (
            f"Nothing says whether a higher or a lower {metric} is better on {some(undirected)}, "
            "so it is not ranked. Give --better higher or --better lower."
        )
    for game, scale in scales.items():
        for end, bound in comparison.declared(game, metric).items():
            if end != "better" and bound not in (None, getattr(scale, end)):
                yield f"On {game}, {metric} passes its declared {end}, {bound:g}, so it has none."
    if not comparison.has_curves and any(cell.seeds for cell in comparison.cells.values()):
        yield f"There are no curves, as {metric} was not measured during training."


def _of_games(comparison: Comparison) -> Iterator[str]:
    shared = set(comparison.shared_games)
    partial = [game for game in comparison.by_game if game not in shared]
    if not comparison.shared_games:
        yield "No game has runs of every method, so the aggregates rank none."
    elif partial:
        yield f"The aggregates leave out the games that some method lacks: {some(partial)}."
    for game in comparison.constant_games:
        yield (
            f"The aggregates leave out {game}, where {comparison.metric} is always "
            f"{comparison.extremes[game][0]:g}."
        )
    if len(comparison.labels) == 1 and not all(x.is_rate for x in comparison.scales.values()):
        yield "With one method, its own lowest and highest values normalise its scores."
    for game in comparison.unlike_games:
        cells = [cell for cell in comparison.by_game[game] if cell.seeds]
        variants = some(f"{cell.label} has {cell.variant or 'none'}" for cell in cells)
        yield f"The runs of {game} have different options for the game: {variants}."


def _of_budgets(comparison: Comparison) -> Iterator[str]:
    for game in comparison.unequal_games:
        by_steps = {c.run.steps: c.label for c in reversed(comparison.by_game[game]) if c.seeds}
        budgets = some(f"{label} had {steps:,}" for steps, label in sorted(by_steps.items()))
        yield f"The budgets on {game} differ: {budgets} steps."


def _of_play(comparison: Comparison) -> Iterator[str]:
    if mixed := [
        game for game, cells in comparison.by_game.items() if plays_of(cells) >= {True, False}
    ]:
        yield (
            f"On {some(mixed)}, some scores are of greedy play and some of sampled play. To "
            "compare like with like, train the sampled ones with --greedy."
        )


def _of_reference(comparison: Comparison) -> Iterator[str]:
    if (asked := comparison.layout.reference) and not comparison.reference:
        why = "it has no scores" if asked not in comparison.labels else "no two methods are ranked"
        yield f"Nothing is compared with the reference, {asked}, as {why}."


def _of_tuning(comparison: Comparison) -> Iterator[str]:
    if edges := [
        f"{label} ({name})" for label, own in comparison.tunings.items() for name in _at_an_end(own)
    ]:
        yield (
            f"Tuning chose the lowest or the highest value tried for {some(edges)}. "
            "A better one may lie beyond it."
        )


def _at_an_end(tuning: Tuning) -> Iterator[str]:
    """The options of which three numbers or more were tried, and an outer one chosen."""
    tried = [dict(_NUMBER.findall(setting)) for setting in tuning.settings]
    for name, chosen in _NUMBER.findall(tuning.chosen):
        values = sorted({float(own[name]) for own in tried if name in own})
        if len(values) > 2 and float(chosen) in (values[0], values[-1]):
            yield name


def _of_seeds(comparison: Comparison) -> Iterator[str]:
    cells = [cell for cell in comparison.cells.values() if cell.seeds]
    if few := [cell for cell in cells if len(cell.seeds) < FEWEST_SEEDS]:
        counts = some(f"{cell} has {len(cell.seeds)}" for cell in few)
        if len(few) == len(cells) and len({len(cell.seeds) for cell in few}) == 1:
            counts = f"Every run has {len(few[0].seeds)}"
        yield f"Too few seeds for the protocol, which asks for 10. {counts}."

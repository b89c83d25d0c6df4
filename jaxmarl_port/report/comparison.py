"""Labels against each other over games, by the protocol of Gorsane et al. 2022."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from jaxmarl_port.report import aggregates
from jaxmarl_port.report.aggregates import Estimate
from jaxmarl_port.report.curves import LARGEST, Curve
from jaxmarl_port.report.layout import Layout
from jaxmarl_port.report.marks import best_of_mark, exceeds, lost_mark, play_mark
from jaxmarl_port.report.naming import grouped
from jaxmarl_port.report.results import Cell, Seed
from jaxmarl_port.report.scales import ROUNDING, Scale, scale_of
from jaxmarl_port.report.words import metric_words
from jaxmarl_port.storage.tuning import Tuning

MAX_DRAWN = 12  # labels
_EFFICIENCY_POINTS = 51


@dataclass(frozen=True)
class Comparison:
    cells: dict[tuple[str, str], Cell]  # by label and game
    metric: str
    checkpoint: str  # best or last
    better: str | None = None  # if the user says so, whatever the runs do
    layout: Layout = field(default_factory=Layout)

    @cached_property
    def labels(self) -> list[str]:
        return list(self.by_label)

    @cached_property
    def by_label(self) -> dict[str, list[Cell]]:
        return grouped(self.cells.values(), lambda cell: cell.label)

    @cached_property
    def by_game(self) -> dict[str, list[Cell]]:
        cells = sorted(self.cells.values(), key=lambda cell: self.layout.place(cell.game))
        return grouped(cells, lambda cell: cell.game)

    @cached_property
    def names(self) -> dict[str, str]:
        """By label, what the page, the figures and the LaTeX call it."""
        return self.layout.name_labels(self.cells.values())

    @cached_property
    def game_names(self) -> dict[str, str]:
        return self.layout.name_games(self.cells.values())

    @property
    def metric_name(self) -> str:
        return self.layout.y_label or metric_words(self.metric)

    @cached_property
    def tunings(self) -> dict[str, Tuning]:
        """By label, of those whose setting a study chose."""
        return {cell.label: cell.tuning for cell in self.cells.values() if cell.tuning}

    @cached_property
    def reference(self) -> str | None:
        """The label that was asked for, if others can be compared with it."""
        asked = self.layout.reference
        return asked if asked in self.labels and len(self.labels) > 1 and self.is_ranked else None

    @cached_property
    def shared_games(self) -> list[str]:
        """Those that every label has. Without any, each is aggregated over its own."""
        return [game for game, cells in self.by_game.items() if len(cells) == len(self.labels)]

    @cached_property
    def constant_games(self) -> list[str]:
        """Those with one value throughout and no lost seed. They have no scale to normalise by."""
        return [
            game
            for game, cells in self.by_game.items()
            if self._is_constant(game) and not any(cell.n_lost for cell in cells)
        ]

    @cached_property
    def _counted(self) -> dict[str, list[Cell]]:
        cells: dict[str, list[Cell]] = {label: [] for label in self.labels}
        constant = set(self.constant_games)
        for game in self.shared_games or self.by_game:
            for cell in self.by_game[game] if game not in constant else ():
                cells[cell.label].append(cell)
        return cells

    @cached_property
    def has_direction(self) -> bool:
        """Whether it is known, on every game of the aggregates, which way is better."""
        return all(self.scales[c.game].better for own in self._counted.values() for c in own)

    def aggregated(self, label: str) -> list[Cell]:
        """Without a direction there is no worst score, so a label that lost a seed has none."""
        cells = self._counted[label]
        return cells if self.has_direction or not share_lost(cells) else []

    @cached_property
    def is_ranked(self) -> bool:
        """Whether the aggregates say that one label is better than another."""
        return self.has_direction and bool(self.shared_games and self.scores)

    def raw_scores(self, cell: Cell) -> np.ndarray:
        """[seeds], without the lost ones."""
        return np.array([seed.final(self.checkpoint)[self.metric] for seed in cell.seeds])

    def curve(self, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
        """The steps at which the metric was measured, and its values."""
        values = seed.curves.get(self.metric, np.full(len(seed.steps), np.nan))
        is_measured = np.abs(values) < LARGEST
        return seed.steps[is_measured], values[is_measured]

    @cached_property
    def has_curves(self) -> bool:
        lengths = [len(self.curve(s)[0]) for cell in self.cells.values() for s in cell.seeds]
        return min(lengths, default=0) > 0

    @cached_property
    def extremes(self) -> dict[str, np.ndarray]:
        """A game's lowest and highest value in any evaluation, [2], or [0] with no seed left."""
        extremes = {}
        for game, cells in self.by_game.items():
            curves = [self.curve(seed)[1] for cell in cells for seed in cell.seeds]
            values = np.concatenate([*curves, *map(self.raw_scores, cells)])
            extremes[game] = np.array([values.min(), values.max()] if len(values) else [])
        return extremes

    def declared(self, game: str, metric: str) -> dict[str, Any]:
        """What its runs say of a metric's scale. Where they disagree, nothing is known."""
        said = defaultdict(set)
        for cell in self.by_game[game]:
            for key, value in cell.run.scales.get(metric, {}).items():
                said[key].add(value)
        return {key: values.pop() if len(values) == 1 else None for key, values in said.items()}

    def scale_on(self, game: str, metric: str, values: np.ndarray) -> Scale:
        asked = {"better": self.better} if self.better and metric == self.metric else {}
        return scale_of(metric, self.declared(game, metric) | asked, values)

    @cached_property
    def scales(self) -> dict[str, Scale]:
        return {game: self.scale_on(game, self.metric, x) for game, x in self.extremes.items()}

    def _is_constant(self, game: str) -> bool:
        extremes = self.extremes[game]
        if self.scales[game].is_rate:
            return False
        return not len(extremes) or np.ptp(extremes) <= ROUNDING * np.abs(extremes).max()

    def normalized(self, cell: Cell, values: np.ndarray, is_directed: bool = True) -> np.ndarray:
        """From [..., seeds] to scores whose best is 1, and then a 0 for each lost seed."""
        scale = self.scales[cell.game]
        if self._is_constant(cell.game):
            scores = np.ones_like(values)
        else:
            low, high = (0, 1) if scale.is_rate else self.extremes[cell.game]
            is_reversed = is_directed and scale.better == "lower"
            scores = (high - values if is_reversed else values - low) / (high - low)
        return np.concatenate([scores, np.zeros((*values.shape[:-1], cell.n_lost))], axis=-1)

    @cached_property
    def scores(self) -> dict[str, list[np.ndarray]]:
        """Normalised: by label, if it has aggregated games, and then for each of those, [seeds]."""
        return {
            label: [self.normalized(c, self.raw_scores(c), self.has_direction) for c in cells]
            for label in self.labels
            if (cells := self.aggregated(label))
        }

    @cached_property
    def aggregates(self) -> dict[str, dict[str, Estimate]]:
        found = {label: aggregates.aggregate(scores) for label, scores in self.scores.items()}
        for estimates in () if self.has_direction else found.values():
            del estimates["optimality_gap"]
        return found

    def merit(self, label: str) -> tuple[float, float]:
        """The IQM, and the mean to break a tie."""
        if not self.has_direction or label not in self.aggregates:
            return -math.inf, -math.inf
        own = self.aggregates[label]
        return float(own["iqm"].point), float(own["mean"].point)

    def _standing(self, label: str) -> tuple[float, ...]:
        return -share_lost(self._counted[label]), *self.merit(label)

    def family_of(self, label: str) -> str:
        return self.by_label[label][0].family

    @cached_property
    def settings(self) -> dict[str, list[str]]:
        """By family, its labels that have aggregates."""
        return grouped(self.scores, self.family_of)

    @cached_property
    def best_settings(self) -> dict[str, str]:
        """Of each family with several labels on the same games: the best that lost least."""
        return {
            family: best
            for family, labels in self.settings.items()
            if self.has_direction
            and len(labels) > 1
            and len({tuple(cell.game for cell in self.aggregated(x)) for x in labels}) == 1
            and share_lost(self.aggregated(best := max(labels, key=self._standing))) < 1
        }

    @cached_property
    def drawn(self) -> list[str]:
        """If they are too many, each family's best comes before any second best."""
        seen: dict[str, Iterator[int]] = defaultdict(itertools.count)
        places = {
            label: next(seen[self.family_of(label)])
            for label in sorted(self.labels, key=self._standing, reverse=True)
        }
        ranked = sorted(self.labels, key=self.merit, reverse=True)
        chosen = sorted(ranked, key=lambda x: (x != self.reference, places[x]))[:MAX_DRAWN]
        return [label for label in self.labels if label in chosen]

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Estimate]:
        """Of the first label on the second, for each order of two that are drawn.

        The reference is compared with every label.
        """
        pairs = list(itertools.combinations(self.drawn if self.is_ranked else (), 2))
        if self.reference:
            pairs += [(label, self.reference) for label in self.labels if label not in self.drawn]
        found = {}
        for x, y in pairs:
            found[x, y] = aggregates.probability_of_improvement(self.scores[x], self.scores[y])
            found[y, x] = found[x, y].complement()
        return found

    @cached_property
    def budgets(self) -> dict[str, int]:
        """The steps that every label has reached on each game. A lost run stops early."""
        return {
            game: min(cell.run.steps for cell in _with_seeds(cells) or cells)
            for game, cells in self.by_game.items()
        }

    @cached_property
    def unequal_games(self) -> dict[str, None]:
        """Those on which the budgets differ, as an ordered set."""
        return {game: None for game, cells in self.by_game.items() if had_more(cells, self.budgets)}

    def had_more_than(self, label: str, rival: str) -> bool:
        """Steps, on any game of the aggregates."""
        return had_more(self.aggregated(label), fewest_steps(self.aggregated(rival)))

    @cached_property
    def unlike_games(self) -> dict[str, None]:
        """Those whose options differ among the labels, as an ordered set."""
        return {
            game: None
            for game, cells in self.by_game.items()
            if len({cell.variant for cell in _with_seeds(cells)}) > 1
        }

    @cached_property
    def plays(self) -> set[bool | None]:
        return plays_of(self.cells.values())

    def marks(self, cells: Sequence[Cell], rivals: Sequence[Cell] | None = None) -> list[str]:
        """What must be said beside one label's score over these games.

        Its budget is set against the smallest, or else against that of one other label's `rivals`.
        """
        lost = lost_mark(sum(cell.n_lost for cell in cells), sum(cell.n_seeds for cell in cells))
        marks = [lost, play_mark(plays_of(cells), self.plays), *self._budget_marks(cells, rivals)]
        marks.append("unlike game options" * any(cell.game in self.unlike_games for cell in cells))
        return list(filter(None, marks))

    def aggregate_marks(self, label: str, rival: str | None = None) -> list[str]:
        cells, family = self.aggregated(label), self.family_of(label)
        marks = self.marks(cells, None if rival is None else self.aggregated(rival))
        if cells and not self.shared_games:
            marks.append(f"over its own {len(cells):,} game{'s' * (len(cells) > 1)}")
        if self.best_settings.get(family) == label:
            marks.append(best_of_mark(len(self.settings[family])))
        return marks

    def _budget_marks(self, cells: Sequence[Cell], rivals: Sequence[Cell] | None) -> list[str]:
        unequal = [cell for cell in _with_seeds(cells) if cell.game in self.unequal_games]
        if len(cells) == 1:
            return [f"{cell.run.steps:,} steps" for cell in unequal]
        if rivals is None:
            has_more = had_more(unequal, self.budgets)
            has_fewer = not all(had_more([cell], self.budgets) for cell in unequal)
        else:
            has_more = had_more(cells, fewest_steps(rivals))
            has_fewer = had_more(rivals, fewest_steps(cells))
        if has_more and has_fewer:
            return ["unequal steps"]
        return ["more steps" * has_more, "fewer steps" * has_fewer]

    def efficiency(self, label: str) -> Curve:
        """The IQM against the share of each game's budget, interpolated between evaluations."""
        cells = self.aggregated(label)
        firsts = [self.curve(s)[0][0] / self.budgets[c.game] for c in cells for s in c.seeds]
        shares = np.unique(np.linspace(min(max(firsts, default=0), 1), 1, _EFFICIENCY_POINTS))

        def curves(cell: Cell) -> np.ndarray:
            """[points, seeds]"""
            steps = shares * self.budgets[cell.game]
            values = [np.interp(steps, *self.curve(seed)) for seed in cell.seeds]
            by_point = np.reshape(values, (len(cell.seeds), len(steps))).T
            return self.normalized(cell, by_point).astype(np.float32)

        return Curve(shares, *aggregates.sample_efficiency(list(map(curves, cells))).widened)


def fewest_steps(cells: Iterable[Cell]) -> dict[str, int]:
    """By game, of those that have a seed left."""
    by_game = grouped(_with_seeds(cells), lambda cell: cell.game)
    return {game: min(cell.run.steps for cell in own) for game, own in by_game.items()}


def had_more(cells: Iterable[Cell], steps: Mapping[str, int]) -> bool:
    """Whether any of them had a larger budget than its game's `steps`."""
    return any(
        exceeds(cell.run.steps, cell.run.steps_per_update, steps[cell.game])
        for cell in _with_seeds(cells)
        if cell.game in steps
    )


def share_lost(cells: Sequence[Cell]) -> float:
    return sum(cell.n_lost for cell in cells) / max(sum(cell.n_seeds for cell in cells), 1)


def plays_of(cells: Iterable[Cell]) -> set[bool | None]:
    return {cell.run.is_greedy for cell in _with_seeds(cells)}


def _with_seeds(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.seeds]

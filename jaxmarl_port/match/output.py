"""A match as a table in the terminal, and as a heat map."""

import textwrap
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxmarl_port.files.figures import figure_at, printable
from jaxmarl_port.report.marks import describe_play, exceeds, lost_mark, marked, play_mark
from jaxmarl_port.report.table import align

_MOST_WRITTEN = 12  # columns whose cells have room for numbers


class Line(NamedTuple):
    """A row or a column."""

    number: str
    name: str
    place: int  # in the match's lists


class Table(NamedTuple):
    rows: list[Line]
    columns: list[Line]
    cells: np.ndarray  # [R, C]
    is_rated: bool  # then the cells are shares of wins, and the best players come first

    @classmethod
    def of(cls, match: dict[str, Any]) -> Self:
        count, is_rated = len(match["players"]), bool(match.get("ratings"))
        names = _names(_everyone(match))

        def lines(names: list[str], ratings: str, first: int) -> list[Line]:
            order = np.argsort(np.negative(match[ratings]), kind="stable") if is_rated else None
            places = range(len(names)) if order is None else order.tolist()
            return [Line(str(n), names[place], place) for n, place in enumerate(places, first)]

        rows = lines(names[:count], "ratings", 1)
        columns = lines(names[count:], "against_ratings", count + 1) if match["against"] else rows
        cells = np.array(match["wins" if is_rated else "returns"])
        order = np.ix_([x.place for x in rows], [x.place for x in columns])
        return cls(rows, columns, cells[order], is_rated)


def format_match(match: dict[str, Any]) -> str:
    table = Table.of(match)
    lines = [*_format_table(match, table), *_explain(match, table)]
    lines += describe_play([player["greedy"] for player in _everyone(match)]) + _lost(match)
    if len(_everyone(match)) == 1:
        lines.append("There is one player. Name more runs, or more checkpoints with --checkpoint.")
    return "\n".join(lines + _format_runs(match, table))


def draw_match(match: dict[str, Any], path: Path) -> None:
    rows, columns, cells, is_rated = Table.of(match)
    names = [textwrap.fill(row.name, 40) for row in rows]
    below = [textwrap.fill(column.name, 40) for column in columns if match["against"]]
    height, width = (2.5 + min(0.45 * count, 3 + 0.15 * count) for count in cells.shape)
    width, height = width + _inches_of(names), height + _inches_of(below)
    losses = [line for x in _lost(match) for line in textwrap.wrap(x, int(12 * width))]
    size = width + 0.8, height + 0.16 * len(losses)
    with figure_at(path, size, [*names, *below, *losses]) as figure:
        axes = figure.subplots()
        if losses:
            figure.supxlabel("\n".join(losses), fontsize="small")
        limits = {"vmin": 0, "vmax": 1} if is_rated else {}
        image = axes.imshow(cells, cmap="viridis", **limits)  # type: ignore[arg-type]
        left = [f"{name}   {row.number}" for name, row in zip(names, rows, strict=True)]
        axes.set_yticks(range(len(rows)), left, fontsize="small")
        bottom = below or [column.number for column in columns]
        axes.set_xticks(range(len(columns)), bottom, fontsize="small", rotation=90 * bool(below))
        for row, column in np.ndindex(cells.shape) if max(cells.shape) <= _MOST_WRITTEN else ():
            colour = "black" if np.asarray(image.norm(cells[row, column])) > 0.55 else "white"
            text = format(cells[row, column], ".2f" if abs(cells).max() < 10 else ".3g")
            axes.text(column, row, text, color=colour, ha="center", va="center", fontsize="small")
        label = "the row's mean return" if match["kind"] == "competitive" else "mean return"
        if is_rated:
            label = "the row's share of wins" + ", by margin" * match["by_margin"]
        figure.colorbar(image, shrink=0.8, label=label)


def _inches_of(names: list[str]) -> float:
    return 0.08 * max((len(line) for name in names for line in name.splitlines()), default=0)


def _format_table(match: dict[str, Any], table: Table) -> list[str]:
    """Columns that --against names are listed under the rows."""

    def begin(line: Line, prefix: str) -> tuple[str, ...]:
        if not table.is_rated:
            return line.number, line.name
        rating, interval = (match[prefix + x][line.place] for x in ("ratings", "rating_intervals"))
        others = table.rows if prefix else table.columns
        # In duplicate play a player always draws with itself, which says nothing.
        met = [x for x in others if not (match["by_margin"] and x.name == line.name)] or others
        by_other = np.transpose(match["draws"]) if prefix else np.array(match["draws"])
        draws = by_other[line.place, [x.place for x in met]].mean()
        return line.number, line.name, f"{rating:.0f}", _span(interval, ".0f"), f"{draws:.3f}"

    heading = ["rating", "95% interval", "draws"] * table.is_rated
    lines = [("", "player", *heading, *(column.number for column in table.columns))]
    for row, cells in zip(table.rows, table.cells, strict=True):
        lines.append((*begin(row, ""), *(f"{cell:.3f}" for cell in cells)))
    if match["against"]:
        blank = [""] * len(table.columns)
        lines.append(("", "against", *[""] * len(heading), *blank))
        lines += [(*begin(column, "against_"), *blank) for column in table.columns]
    return [line.rstrip() for line in align(lines, n_texts=2)]


def _explain(match: dict[str, Any], table: Table) -> list[str]:
    episodes, first = f"{match['episodes']:,} episodes", match["row_agents"][0]
    has_rivals = any(match["sides"])
    own = sorted({match["sides"][agent] for agent in first})
    held = (
        f"side {' and '.join(map(str, own))}" if has_rivals else f"the first {len(first)} agent(s)"
    )
    if table.is_rated:
        where = f"in {episodes} {'on each side' if has_rivals else 'in each seat'}"
        by_margin = (
            "An episode goes to whoever earns more in all its seatings together, and counts by "
            "its margin."
        )
        notes = [f"A cell is the row's share of wins against the column, {where}."]
        return notes + [by_margin] * match["by_margin"]
    seats = f"The row plays {held}, and the column the rest"
    if not match["swaps"]:
        seats += ", and they never swap, as a run plays only the side that it has learnt"
    elif match["against"]:
        seats += ", and then they swap"
    if match["kind"] == "competitive":
        unrated = "There are no ratings. Compare rows with rows, and columns with columns."
        return [f"A cell is the row's mean return in {episodes}. {seats}.", unrated]
    plays = {"Self-play": "self_play", "Cross-play": "cross_play"}
    return [f"A cell is the mean return in {episodes}. {seats}."] + [
        f"{label}: {match[play]:.3f}{_with_scores(match[f'{play}_scores'])}."
        for label, play in plays.items()
        if match[play] is not None
    ]


def _with_scores(scores: dict[str, float]) -> str:
    listed = ", ".join(f"{printable(name)} {mean:.3f}" for name, mean in scores.items())
    return listed and f", with {listed}"


def _format_runs(match: dict[str, Any], table: Table) -> list[str]:
    runs, numbers = match["runs"], {column.place: column.number for column in table.columns}
    pools = [
        f"{run['name']} was trained with column(s) "
        f"{', '.join(sorted((numbers[n] for n in run['pool_columns']), key=int))} in its pool."
        for run in runs
        if run["pool_columns"]
    ]
    # Rivals of one run win from each other just what they lose.
    is_telling = len(runs) > 1 or match["against"] or match["kind"] == "cooperative"
    if not (is_telling and any(run["seeds"] > 1 for run in runs)):
        return pools
    measures = [("mean", "interval"), ("difference", "difference_interval")][: len(runs)]
    heading = ["mean return", "95% interval", "minus the first", "95% interval"]
    lines = [("run", "seeds", *heading[: 2 * len(measures)])]
    for run in runs:
        cells = [
            (_span(None if run[x] is None else [run[x]], ".3f"), _span(run[interval], ".3f"))
            for x, interval in measures
        ]
        lines.append((run["name"], str(run["seeds"]), *sum(cells, ())))
    notes = ["These are means over the columns. Their intervals are over the rows' seeds."]
    if own := sum(run["own_pairings"] for run in runs):
        notes.append(f"They leave out {own:,} pairing(s) of a seed with itself.")
    return ["", *(line.rstrip() for line in align(lines, n_texts=1)), " ".join(notes), *pools]


def _span(ends: list[float] | None, style: str) -> str:
    return " to ".join(format(end, style) for end in ends or ())


def _everyone(match: dict[str, Any]) -> list[dict[str, Any]]:
    return [*match["players"], *(match["against"] or ())]


def _names(players: list[dict[str, Any]]) -> list[str]:
    """With how each plays, if they differ, and its steps, if the runs' budgets do."""
    plays = {player["greedy"] for player in players}
    last = [x for x in players if x["checkpoint"] == "last"]
    fewest = min((x["env_steps"] for x in last), default=0)
    are_unequal = any(exceeds(x["env_steps"], x["steps_per_update"], fewest) for x in last)
    return [
        marked(
            x["name"], [play_mark({x["greedy"]}, plays), f"{x['env_steps']:,} steps" * are_unequal]
        )
        for x in players
    ]


def _lost(match: dict[str, Any]) -> list[str]:
    return [
        printable(", ".join(filter(None, (x["run"], x["setting"]))))
        + f": {lost_mark(x['lost_seeds'], x['of'])} to NaN."
        for x in match["lost"]
    ]

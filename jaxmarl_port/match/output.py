"""A match as a table in the terminal, and as a heat map."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_port.files.figures import figure_at, printable
from jaxmarl_port.report.marks import describe_play, exceeds, lost_mark, marked, play_mark
from jaxmarl_port.report.table import align

_MOST_WRITTEN = 12  # players whose cells have room for numbers


def format_match(match: dict[str, Any]) -> str:
    """A competitive table comes in the order of its ratings."""
    order, cells = _ordered(match)
    names = _names(match, order)
    numbers = [str(place) for place in range(1, len(order) + 1)]
    episodes = f"{match['episodes']:,} episodes"
    if match["kind"] == "competitive":
        heading = ["rating", "95% interval", "draws"]
        draws = np.array(match["draws"]).mean(axis=1)
        by_player = zip(match["ratings"], match["rating_intervals"], draws, strict=True)
        own = [
            [f"{rating:.0f}", f"{low:.0f} to {high:.0f}", f"{share:.3f}"]
            for rating, (low, high), share in by_player
        ]
        notes = [
            f"A cell is the row's share of wins against the column, in {episodes} in each seat."
        ]
    else:
        heading, own = [], [[] for _ in order]
        notes = [
            f"A cell is the mean return in {episodes}. The row plays the first {match['seats']} "
            "agent(s), and the column the rest.",
            f"Self-play: {match['self_play']:.3f}."
            + ("" if match["cross_play"] is None else f" Cross-play: {match['cross_play']:.3f}."),
        ]
    rows = [("", "player", *heading, *numbers)]
    for number, name, index, row in zip(numbers, names, order, cells, strict=True):
        rows.append((number, name, *own[index], *(f"{cell:.3f}" for cell in row)))
    notes += describe_play([player["greedy"] for player in match["players"]]) + _lost(match)
    if len(order) == 1:
        notes.append("There is one player. Name more runs, or more checkpoints with --checkpoint.")
    return "\n".join([*align(rows, n_texts=2), *notes])


def draw_match(match: dict[str, Any], path: Path) -> None:
    order, cells = _ordered(match)
    names = [textwrap.fill(name, 40) for name in _names(match, order)]
    count, is_competitive = len(names), match["kind"] == "competitive"
    side = 2.5 + min(0.45 * count, 3 + 0.15 * count)
    margin = 0.08 * max(len(line) for name in names for line in name.splitlines())
    losses = [line for x in _lost(match) for line in textwrap.wrap(x, int(12 * (side + margin)))]
    size = side + margin + 0.8, side + 0.16 * len(losses)
    with figure_at(path, size, [*names, *losses]) as figure:
        axes = figure.subplots()
        if losses:
            figure.supxlabel("\n".join(losses), fontsize="small")
        limits = {"vmin": 0, "vmax": 1} if is_competitive else {}
        image = axes.imshow(cells, cmap="viridis", **limits)  # type: ignore[arg-type]
        axes.set_xticks(range(count), map(str, range(1, count + 1)), fontsize="small")
        axes.set_yticks(
            range(count), [f"{x}   {n}" for n, x in enumerate(names, 1)], fontsize="small"
        )
        for row, column in np.ndindex(count, count) if count <= _MOST_WRITTEN else ():
            colour = "black" if np.asarray(image.norm(cells[row, column])) > 0.55 else "white"
            text = format(cells[row, column], ".2f" if abs(cells).max() < 10 else ".3g")
            axes.text(column, row, text, color=colour, ha="center", va="center", fontsize="small")
        label = "the row's share of wins" if is_competitive else "mean return"
        figure.colorbar(image, shrink=0.8, label=label)


def _names(match: dict[str, Any], order: list[int]) -> list[str]:
    """With how each plays, if they differ, and its steps, if the runs' budgets do."""
    players = [match["players"][index] for index in order]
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


def _ordered(match: dict[str, Any]) -> tuple[list[int], np.ndarray]:
    """The players' indices, and the table in that order, [P, P]."""
    if match["kind"] == "cooperative":
        return list(range(len(match["players"]))), np.array(match["returns"])
    order = np.argsort(np.negative(match["ratings"]), kind="stable")
    return order.tolist(), np.array(match["wins"])[np.ix_(order, order)]

"""The table that closes a run or an evaluation."""

from typing import Any

import numpy as np

from jaxmarl_port.core.sweep import Trial
from jaxmarl_port.report.statistics import t_interval, unanimous_interval

_HEADER = ("metric", "mean", "95% interval", "median", "min", "max")
# A metric is a rate if its name has one of these words and its values are within 0 and 1.
_RATE_WORDS = {"wp", "rate", "share", "fraction", "accuracy", "success", "win", "won"}


def format_table(summary: dict[str, Any]) -> str:
    """A line for each metric of `summary["final"]` and setting, then how they were measured."""
    settings, n_seeds = summary.get("settings"), len(summary["seeds"])
    lines = []
    if len(summary["failed"]) < n_seeds * len(settings or [None]):
        rows: list[tuple[str, ...]] = [("setting", *_HEADER)]
        parts = [(name, summary, "") for name in summary["final"]]
        if "best" in summary:
            parts.append(("eval_return", summary | summary["best"], " of the best weights"))
        for name, scores, note in parts:
            for index, setting in enumerate(settings or [""]):
                own = slice(index * n_seeds, (index + 1) * n_seeds)
                rows.append((setting, name + note, *_row(name, scores, own)))
        lines += align(rows, n_texts=2) if settings else align([r[1:] for r in rows], n_texts=1)
        lines.append(_method(n_seeds - (0 if settings else len(summary["failed"])), summary))
        if summary["return_convention"]:
            lines.append(f"eval_return: {summary['return_convention']}")
        lines += _best_setting(summary) if settings else []
    for lost in summary["failed"]:
        trial = Trial(lost["seed"], lost.get("setting"))
        lines.append(f"Seed {trial} is left out: it turned NaN at update {lost['update']}.")
    return "\n".join(lines)


def is_rate(name: str, values: np.ndarray) -> bool:
    has_word = bool(_RATE_WORDS & set(name.lower().split("_")))
    return has_word and 0 <= values.min() <= values.max() <= 1


def align(rows: list[tuple[str, ...]], n_texts: int) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if column < n_texts else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]


def _best_setting(summary: dict[str, Any]) -> list[str]:
    """One that has lost a seed wins only if all have."""
    by_setting = np.array(summary["final"]["eval_return"], float).reshape(
        len(summary["settings"]), -1
    )
    with np.errstate(over="ignore"):
        merits = {
            name: (not np.isnan(values).any(), np.nanmean(values))
            for name, values in zip(summary["settings"], by_setting, strict=True)
            if not np.isnan(values).all()
        }
    if len(summary["settings"]) < 2 or not merits:
        return []
    best = max(merits, key=merits.__getitem__)
    return [f"Best setting: {best}, with a mean eval_return of {_number(merits[best][1])}."]


def _method(n_seeds: int, summary: dict[str, Any]) -> str:
    n_episodes, each = summary["episodes"], " a setting" if "settings" in summary else ""
    if n_seeds > 1:
        return f"Over {n_seeds} seeds{each}, with {n_episodes:,} episodes each."
    return f"One seed{each}, so the interval is over its {n_episodes:,} episodes."


def _row(name: str, summary: dict[str, Any], own: slice) -> tuple[str, ...]:
    values = np.array([value for value in summary["final"][name][own] if value is not None])
    errors = [error for error in summary["standard_error"][name][own] if error is not None]
    if not len(values):
        return ("-",) * (len(_HEADER) - 1)
    with np.errstate(over="ignore", invalid="ignore"):  # a seed that overflowed shows as inf
        centre, median = values.mean(), np.median(values)
        if len(values) > 1:
            interval = t_interval(centre, values.std(ddof=1) / np.sqrt(len(values)), len(values))
        elif is_rate(name, values) and centre in (0, 1):
            interval = unanimous_interval(centre, summary["episodes"])
        else:
            interval = t_interval(centre, errors[0] if errors else np.nan, summary["episodes"])
    if is_rate(name, values):
        interval = tuple(np.clip(interval, 0, 1))
    span = " to ".join(map(_number, interval)) if np.isfinite(interval).all() else "-"
    return (_number(centre), span, *map(_number, (median, values.min(), values.max())))


def _number(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 1e9 else f"{value:.3e}"

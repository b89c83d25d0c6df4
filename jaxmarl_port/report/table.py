"""The table that closes a run or an evaluation."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxmarl_port.options.sweep import Trial
from jaxmarl_port.report.marks import best_of_mark, describe_play, lost_mark
from jaxmarl_port.report.scales import scale_of
from jaxmarl_port.report.statistics import mean_interval, t_interval, unanimous_interval
from jaxmarl_port.tasks.agents import part_agents

_HEADER = ("metric", "mean", "95% interval", "median", "min", "max")
# Of agents' returns, and of lost seeds. More would push the team's scores off the screen.
_MOST_LINES = 8


def format_table(summary: dict[str, Any]) -> str:
    """A line for each metric of `summary["final"]` and setting, then how they were measured."""
    settings, failed = summary.get("settings"), summary["failed"]
    lines = []
    if len(failed) < len(summary["seeds"]) * len(settings or [None]):
        team, agents = part_agents(summary["final"])
        are_many = len(agents) * len(settings or [None]) > _MOST_LINES
        parts = [(name, summary, "") for name in (team if are_many else summary["final"])]
        if best := trained_best(summary):
            since = (
                f" since update {summary['best']['since']}" if "since" in summary["best"] else ""
            )
            parts.append(("eval_return", summary | best, f" of the best weights{since}"))
        lines += _lines(parts, settings)
        lines += _range_of_agents(agents) if are_many else []
        lines.append(" ".join([_method(summary), *describe_play([summary.get("greedy")])]))
        if summary.get("greedy") and "exploitability" in team:
            lines.append("exploitability is of the policy that samples its actions, even so.")
        if summary["return_convention"]:
            lines.append(f"eval_return: {summary['return_convention']}")
        lines += _best_setting(summary) if settings else []
    for lost in failed[:_MOST_LINES]:
        trial = Trial(lost["seed"], lost.get("setting"))
        lines.append(f"Seed {trial} is left out: it turned NaN at update {lost['update']}.")
    if len(failed) > _MOST_LINES:
        lines.append(f"In all, {len(failed):,} seeds turned NaN.")
    return "\n".join(lines)


def trained_best(summary: dict[str, Any]) -> dict[str, Any] | None:
    """Its `best`, with a seed's last scores if it was lost, or if its best had no training.

    Earlier releases let the weights of update 0 be the best.
    """
    if "best" not in summary:
        return None
    best, returns = summary["best"], summary["final"]["eval_return"]
    updates = best.get("updates", [None] * len(returns))
    takes_last = [n == 0 or x is None for n, x in zip(updates, returns, strict=True)]

    def merged(part: str, name: str) -> list[float | None]:
        by_seed = zip(takes_last, summary[part][name], best[part][name], strict=True)
        return [last if is_last else own for is_last, last, own in by_seed]

    parts = [part for part in ("final", "standard_error") if part in best]
    return {
        part: {name: merged(part, name) for name in part_agents(best[part])[0]} for part in parts
    }


def align(rows: list[tuple[str, ...]], n_texts: int) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if column < n_texts else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]


def _lines(parts: list[tuple[str, dict[str, Any], str]], settings: list[str] | None) -> list[str]:
    """Each part is a metric, the summary that holds it and a note."""
    rows: list[tuple[str, ...]] = [("setting", *_HEADER, "")]
    for name, summary, note in parts:
        by_setting = zip(
            settings or [""],
            _by_setting(summary, "final", name),
            _by_setting(summary, "standard_error", name),
            strict=True,
        )
        for setting, values, errors in by_setting:
            lost = lost_mark(np.isnan(values).sum(), len(values))
            rows.append((setting, name + note, *_row(name, summary, values, errors), lost))
    lines = align(rows, n_texts=2) if settings else align([row[1:] for row in rows], n_texts=1)
    return [line.rstrip() for line in lines]


def _by_setting(summary: dict[str, Any], part: str, name: str) -> np.ndarray:
    """[settings, seeds], with NaN for a lost seed."""
    return np.array(summary[part][name], float).reshape(-1, len(summary["seeds"]))


@np.errstate(over="ignore", invalid="ignore")
def _range_of_agents(agents: dict[str, list[float | None]]) -> Iterator[str]:
    kept = {name: [x for x in values if x is not None] for name, values in agents.items()}
    if means := {name: float(np.mean(values)) for name, values in kept.items() if values}:
        low, high = min(means, key=means.__getitem__), max(means, key=means.__getitem__)
        yield (
            f"The {len(agents)} agents' mean returns go from {_number(means[low])} ({low}) to "
            f"{_number(means[high])} ({high}). summary.json and eval --json have each."
        )


@np.errstate(over="ignore", invalid="ignore")
def _best_setting(summary: dict[str, Any]) -> Iterator[str]:
    by_setting = _by_setting(summary, "final", "eval_return")
    n_lost = np.isnan(by_setting).sum(axis=1)
    if len(by_setting) > 1 and n_lost.min() < by_setting.shape[1]:
        means = {i: np.nanmean(by_setting[i]) for i in np.flatnonzero(n_lost == n_lost.min())}
        best = max(means, key=means.__getitem__)
        among = ", among those that lost the fewest seeds" * bool(np.ptp(n_lost))
        yield (
            f"Best setting: {summary['settings'][best]}, with a mean eval_return of "
            f"{_number(means[best])}{among}."
        )
        yield (
            f"It is the {best_of_mark(len(by_setting))} on the seeds that score it, which flatters "
            "it. Train it again on other seeds."
        )


def _method(summary: dict[str, Any]) -> str:
    n_seeds, n_episodes, n_lost = len(summary["seeds"]), summary["episodes"], len(summary["failed"])
    each = " a setting" if "settings" in summary else ""
    if n_seeds == 1:
        return f"One seed{each}, so the interval is over its {n_episodes:,} episodes."
    seeds = f"{n_seeds} seeds{each}"
    if n_lost and each:
        seeds += ", less those lost"
    elif n_lost:
        seeds = f"{n_seeds - n_lost} seed{'s' * (n_seeds - n_lost > 1)} of {n_seeds}"
    return f"Over {seeds}, with {n_episodes:,} episodes each."


@np.errstate(over="ignore", invalid="ignore")  # a seed that overflowed shows as inf
def _row(
    name: str, summary: dict[str, Any], by_seed: np.ndarray, errors: np.ndarray
) -> tuple[str, ...]:
    values = by_seed[~np.isnan(by_seed)]
    if not len(values):
        return ("-",) * (len(_HEADER) - 1)
    scale = scale_of(name, summary.get("score_scales", {}).get(name, {}), values)
    centre, median = values.mean(), np.median(values)
    if len(values) > 1:
        interval = mean_interval(values)
    elif len(by_seed) > 1:
        interval = np.nan, np.nan  # one over episodes would pass for one over seeds
    elif scale.is_rate and centre in (0, 1):
        interval = unanimous_interval(centre, summary["episodes"])
    else:
        interval = t_interval(centre, errors[0], summary["episodes"])
    span = " to ".join(map(_number, scale.clip(interval))) if np.isfinite(interval).all() else "-"
    return (_number(centre), span, *map(_number, (median, values.min(), values.max())))


def _number(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 1e9 else f"{value:.3e}"

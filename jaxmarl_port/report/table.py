"""The table that closes a run or an evaluation."""

from typing import Any

import numpy as np

from jaxmarl_port.report.statistics import t_interval

_HEADER = ("metric", "mean", "95% interval", "median", "min", "max")


def format_table(summary: dict[str, Any]) -> str:
    """A line for each metric of `summary["final"]`, then how they were measured."""
    n_kept, n_episodes = len(summary["seeds"]) - len(summary["failed"]), summary["episodes"]
    lines = []
    if n_kept:
        rows = [_HEADER, *(_row(name, summary) for name in summary["final"])]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, *cells in rows:
            numbers = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
            lines.append("  ".join([name.ljust(widths[0]), *numbers]))
        lines.append(
            f"Over {n_kept} seeds, with {n_episodes:,} episodes each."
            if n_kept > 1
            else f"One seed, so the interval is over its {n_episodes:,} episodes."
        )
        if summary["return_convention"]:
            lines.append(f"eval_return: {summary['return_convention']}")
    for lost in summary["failed"]:
        lines.append(f"Seed {lost['seed']} is left out: it turned NaN at update {lost['update']}.")
    return "\n".join(lines)


def _row(name: str, summary: dict[str, Any]) -> tuple[str, ...]:
    values = np.array([value for value in summary["final"][name] if value is not None])
    errors = [error for error in summary["standard_error"][name] if error is not None]
    if not len(values):
        return (name, *["-"] * (len(_HEADER) - 1))
    interval = "-"
    if len(values) > 1:
        error = values.std(ddof=1) / np.sqrt(len(values))
        interval = "{:.3f} to {:.3f}".format(*t_interval(values.mean(), error, len(values)))
    elif errors:
        interval = "{:.3f} to {:.3f}".format(*t_interval(values[0], errors[0], summary["episodes"]))
    spread = (f"{value:.3f}" for value in (np.median(values), values.min(), values.max()))
    return (name, f"{values.mean():.3f}", interval, *spread)

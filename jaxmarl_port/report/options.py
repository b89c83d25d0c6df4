"""The flags of `report`, which are also the keys of a study's table [report]."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.scales import DIRECTIONS
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options


def _read_labels(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping) and all(isinstance(name, str) for name in given.values()):
        return tuple(f"{label}={name}" for label, name in given.items())
    pairs = _texts(given)
    if pairs is None or not all("=" in pair for pair in pairs):
        raise InputError(
            "--labels must be pairs such as mappo=Ours, or in a file a table such as "
            f'labels = {{mappo = "Ours"}}, not {given!r}.'
        )
    return pairs


def _read_order(given: Any) -> tuple[str, ...]:
    if (labels := _texts(given)) is None:
        raise InputError(
            f'--order must be a list of labels, such as ["qmix", "vdn"], not {given!r}.'
        )
    return labels


def _texts(given: Any) -> tuple[str, ...] | None:
    parts = [given] if isinstance(given, str) else given
    are_texts = isinstance(parts, list | tuple) and all(isinstance(x, str) for x in parts)
    return tuple(parts) if are_texts else None


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    """Compares the runs below some folders, and writes a page, tables and figures for a paper."""

    metric: str = option("eval_return", "a score of the runs' summaries, such as win_rate")
    better: str | None = option(
        None, "which way the metric is better; by default as the runs say", choices=DIRECTIONS
    )
    checkpoint: str | None = option(
        None,
        "whose scores count; by default the best if every run has kept them",
        choices=("best", "last"),
    )
    reference: str | None = option(
        None, "the method that the others are compared with", metavar="LABEL"
    )
    labels: tuple[str, ...] | None = option(
        None,
        "what to call methods and games, such as mappo=Ours",
        reader=_read_labels,
        is_list=True,
        metavar="LABEL=NAME",
    )
    order: tuple[str, ...] | None = option(
        None,
        "the methods and games that come first",
        reader=_read_order,
        is_list=True,
        metavar="LABEL",
    )
    x_label: str | None = option(None, "the name of the curves' axis of steps", metavar="TEXT")
    y_label: str | None = option(None, "the metric's name, on axes and in tables", metavar="TEXT")
    title: str = option("Report", "of the page")

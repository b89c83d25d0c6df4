"""A sweep: the settings that one run trains, each with all of its seeds."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_envs.errors import InputError, suggest

MAX_SETTINGS = 4096
_EXAMPLE = "such as --sweep lr=1e-4,1e-3"
_SHOWN = 6  # settings or values in a message


class Trial(NamedTuple):
    """One seed of one setting."""

    seed: int
    setting: str | None = None  # its label, in a sweep

    def __str__(self) -> str:
        return f"{self.seed} of {self.setting}" if self.setting else str(self.seed)

    @property
    def folder(self) -> Path:
        """For its files, within a folder of all trials'."""
        return Path((self.setting or "").replace(" ", ","), f"seed_{self.seed}")

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


@dataclass(frozen=True)
class Sweep:
    names: tuple[str, ...]  # of options
    rows: tuple[tuple[Any, ...], ...]  # [settings, names]
    symbols: Mapping[str, str] = field(default_factory=dict, compare=False)  # for those names
    # A stored run's settings keep their labels when an option is renamed.
    stored_names: Mapping[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, given: Any) -> "Sweep":
        """From a grid, as texts "name=1,2" or as values by name, or from a list of settings.

        A grid's first name varies slowest. The values are not yet checked.
        """
        if isinstance(given, Sweep):
            return given
        if isinstance(given, Mapping) and given:
            return cls._grid(list(given.items()))
        parts = [given] if isinstance(given, str) else given
        if isinstance(parts, list | tuple) and parts:
            if all(isinstance(part, str) for part in parts):
                return cls._grid([part.partition("=")[::2] for part in parts])
            if all(isinstance(part, Mapping) and part.keys() == parts[0].keys() for part in parts):
                _require_few(len(parts))
                names = tuple(parts[0])
                return cls(names, tuple(tuple(part[name] for name in names) for part in parts))
        raise InputError(f"A sweep is options with their values, {_EXAMPLE}, not {given!r}.")

    @classmethod
    def _grid(cls, axes: list[tuple[str, Any]]) -> "Sweep":
        columns = []
        for name, values in axes:
            if isinstance(values, str):
                values = [value for value in values.split(",") if value.strip()]
            columns.append(list(values) if isinstance(values, Iterable) else [values])
            if not columns[-1]:
                raise InputError(f"--sweep {name} has no values. Give some, {_EXAMPLE}.")
        _require_few(math.prod(map(len, columns)))
        return cls(tuple(name for name, _ in axes), tuple(itertools.product(*columns)))

    def __str__(self) -> str:
        """The settings' names, or for many, each option's values."""
        if len(self.rows) <= _SHOWN:
            return "; ".join(self.labels)
        options = (
            f"{name}={_some([f'{value:.12g}' for value in dict.fromkeys(values)])}"
            for name, values in zip(self.names, zip(*self.rows, strict=True), strict=True)
        )
        return f"{len(self.rows):,} settings of {' '.join(options)}"

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [dict(zip(self.names, row, strict=True)) for row in self.rows]

    @property
    def labels(self) -> list[str]:
        """Such as "lr=0.001 noise=2"."""
        return [" ".join(itertools.starmap(_label, values.items())) for values in self.as_json()]

    def as_json(self) -> list[dict[str, Any]]:
        names = [self.stored_names.get(name, name) for name in self.names]
        return [dict(zip(names, row, strict=True)) for row in self.rows]

    def columns(self, n_seeds: int) -> dict[str, np.ndarray]:
        """Each option's value in each trial, [settings * n_seeds]."""
        return {
            name: np.repeat(values, n_seeds).astype("f4" if isinstance(values[0], float) else "i4")
            for name, values in zip(self.names, zip(*self.rows, strict=True), strict=True)
        }

    def find(self, wanted: str | Mapping[str, float]) -> int:
        """The index of the only setting with the `wanted` values, such as "lr=1e-3,noise=2"."""
        return self.find_all(wanted, most=1)[0]

    def find_all(self, wanted: str | Mapping[str, float], most: int = MAX_SETTINGS) -> list[int]:
        try:
            pairs: Any = wanted.items() if isinstance(wanted, Mapping) else _split_pairs(wanted)
            names, symbols = list(self.as_json()[0]), {**self.symbols, **self.stored_names}
            parts = {_label(option_name(name, names, symbols), float(x)) for name, x in pairs}
        except (TypeError, ValueError, AttributeError):
            parts = {"unreadable"}
        found = [index for index, label in enumerate(self.labels) if parts <= set(label.split())]
        if not 1 <= len(found) <= most:
            choices = replace(self, rows=tuple(self.rows[i] for i in found)) if found else self
            raise InputError(
                f"{len(found)} settings of this sweep match {wanted!r}. Name one of: {choices}."
            )
        return found


def option_name(typed: str, known: Collection[str], symbols: Mapping[str, str]) -> str:
    """The one of `known` that `typed` spells."""
    name = str(typed).strip().lower().lstrip("-").replace("-", "_")
    name = name if name in known else symbols.get(name, name)
    if name not in known:
        raise InputError(f"There is no option {typed} to sweep. {suggest(str(typed), known)}")
    return name


def _split_pairs(text: str) -> list[list[str]]:
    return [pair.split("=") for pair in text.replace(",", " ").split()]


def _label(name: str, value: float) -> str:
    return f"{name}={value:.12g}"


def _some(texts: list[str]) -> str:
    return ",".join(texts if len(texts) <= _SHOWN else [*texts[: _SHOWN - 2], "...", texts[-1]])


def _require_few(n_settings: int) -> None:
    if n_settings > MAX_SETTINGS:
        raise InputError(
            f"This sweep has {n_settings:,} settings, and the most is {MAX_SETTINGS:,}. "
            "Divide it among several runs."
        )

"""tuning.json: what a study tried for each method, and what it chose."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.disk import read_text, write_output

CHOICES = "tuning.json"


class Tried(NamedTuple):
    """A setting's scores on the tuning seeds. None stands for one that it lacks."""

    iqm: float | None  # normalised among its method's settings, as is the next
    mean: float | None
    lost_seeds: int
    games: dict[str, float | None]  # each one's mean


class Tuning(NamedTuple):
    chosen: str
    seeds: list[int]
    metric: str
    checkpoint: str
    settings: dict[str, Tried]

    @property
    def games(self) -> list[str]:
        return list(self.settings[self.chosen].games)

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"settings": {k: x._asdict() for k, x in self.settings.items()}}


def write_tunings(study: Path, tunings: Mapping[str, Tuning]) -> None:
    """By the method's label. A study that tunes nothing has no such file."""
    if tunings == read_tunings(study):
        return
    if tunings:
        text = json.dumps({label: own.as_json() for label, own in tunings.items()}, indent=1)
        write_output(study / CHOICES, f"{text}\n".encode())
    else:
        (study / CHOICES).unlink(missing_ok=True)


def read_tunings(study: Path) -> dict[str, Tuning]:
    """Empty if the file is missing or damaged. Repeating the study writes it again."""
    try:
        return {label: _read(own) for label, own in json.loads(read_text(study / CHOICES)).items()}
    except (InputError, AttributeError, LookupError, TypeError, ValueError):
        return {}


def _read(stored: dict[str, Any]) -> Tuning:
    def number(value: Any) -> float | None:
        return None if value is None else float(value)

    def tried(own: dict[str, Any]) -> Tried:
        games = {game: number(mean) for game, mean in own["games"].items()}
        return Tried(number(own["iqm"]), number(own["mean"]), int(own["lost_seeds"]), games)

    settings = {name: tried(own) for name, own in stored["settings"].items()}
    seeds = [int(seed) for seed in stored["seeds"]]
    if stored["chosen"] not in settings or not seeds:
        raise ValueError
    return Tuning(
        stored["chosen"], seeds, str(stored["metric"]), str(stored["checkpoint"]), settings
    )

"""study.json: which label and game each run of a study has."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.disk import read_text, write_output

# What a study keeps beside its runs.
LISTING, REPORT, SET_ASIDE, FAILURES = "study.json", "report", "set-aside", ".failures"
TUNING = "tuning-runs"


class Listed(NamedTuple):
    folder: str  # within the study's
    label: str
    family: str  # the label without a grid's values
    game: str


def write_listing(study: Path, runs: Sequence[Listed]) -> None:
    """Of an array's many jobs, only one that finds it changed writes it."""
    if list(read_listing(study).values()) != list(runs):
        text = json.dumps({"runs": [run._asdict() for run in runs]}, indent=1)
        write_output(study / LISTING, f"{text}\n".encode())


def read_listing(study: Path) -> dict[Path, Listed]:
    """By run folder, in the study's order. A file that is no listing may be another tool's."""
    try:
        runs = [Listed(**run) for run in json.loads(read_text(study / LISTING))["runs"]]
    except (InputError, ValueError, KeyError, TypeError):
        return {}
    return {study / run.folder: run for run in runs if all(isinstance(x, str) for x in run)}

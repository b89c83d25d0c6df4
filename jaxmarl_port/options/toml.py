"""TOML whose keys are the flags' names, as `--config FILE` and a study have it."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError, located, suggest
from jaxmarl_port.files.disk import read_text
from jaxmarl_port.options.options import Options, describe

# What a line that TOML refuses may look like, and how to write it.
_SLIPS = {
    r"=[^'\"#]*\b(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=[^'\"#]*\b(None|null)\b": "To leave an option unset, leave its line out.",
    r"=\s*\d{1,3}([, ']\d{3})+\s*(#|$)": "Write a million as 1_000_000 or 1e6.",
    r"=[^'\"#]*((?<!\d)\.\d|\d\.(?!\d))": "Write a digit on each side of the point, as in 0.5.",
    r"=\s*\d+,\d+\s*(#|$)": "Write a decimal point, as in 0.5, or a list, as in [32, 64].",
}


def read_config_file(path: Path, options: type[Options]) -> dict[str, Any]:
    table = read_toml(path, 'Write a line for each option, such as seeds = 8 or preset = "paper".')
    with located(f"In {path}"):
        return read_options(table, options)


def read_toml(path: Path, fix: str) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        lines = text.split("\n")
        line = lines[int(place[1]) - 1] if place else lines[-1]
        fix = next((hint for sign, hint in _SLIPS.items() if re.search(sign, line)), fix)
        raise InputError(f"{path} is not valid TOML: {error}. {fix}") from None


def refuse_list_of_seeds(name: str, written: Any) -> None:
    """As a grid, seeds would be ranked like settings."""
    if name in ("seed", "seeds") and isinstance(written, list):
        first = written[0] if written and type(written[0]) is int else 0
        raise InputError(
            f"{name} takes no list. For {len(written)} seeds from {first} on, write "
            f"seed = {first} and seeds = {len(written)}."
        )


def read_options(table: Mapping[str, Any], options: type[Options]) -> dict[str, Any]:
    """The table's values by option name."""
    values: dict[str, Any] = {}
    for key, written in table.items():
        name, value = _read_entry(key, written, options)
        if name in values:
            raise InputError(f"{key} sets an option for the second time. Keep one line.")
        values[name] = value
    return values


def name_of_key(key: str) -> str:
    """A key may be spelt `n-agents` or `n_agents`."""
    return key.lower().lstrip("-").replace("-", "_")


def _read_entry(key: str, written: Any, options: type[Options]) -> tuple[str, Any]:
    known, name = describe(options), name_of_key(key)
    refuse_list_of_seeds(name, written)
    if isinstance(written, dict) and not (name in known and known[name].reader):
        raise InputError(f"[{key}] is a table, but options stand at the top level. Remove it.")
    if name in known:
        return name, known[name].read(written)
    negated = known.get(name.removeprefix("no_"))
    if negated is not None and negated.kind is bool:
        return negated.name, not negated.read(written)
    spellings = [name.replace("_", "-") for name in known]
    raise InputError(f"There is no option {key}. {suggest(key, spellings)}")

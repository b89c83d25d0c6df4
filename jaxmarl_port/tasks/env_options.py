"""--env-options, such as n_agents=4,continuous_actions=true."""

import ast
import re
from typing import Any

from jaxmarl_envs import InputError

# An option runs up to the next name=, so a value may hold commas, or anything in quotes.
_ENTRY = re.compile(r"""[,\s]*((?:'[^']*'|"[^"]*"|.)+?)(?=[,\s]+[\w-]+\s*=|\Z)""", re.DOTALL)


def split_env_options(text: str | None) -> dict[str, str]:
    """Each value as it was typed."""
    options: dict[str, str] = {}
    for entry in _ENTRY.findall((text or "").strip(", \t\r\n")):
        name, _, value = (word.strip() for word in entry.partition("="))
        name = name.replace("-", "_")
        if not (name.isidentifier() and value):
            raise InputError(
                f"--env-options has {entry!r}, which is not name=value. "
                "Write it like n_agents=4,continuous_actions=true."
            )
        if name in options:
            raise InputError(f"--env-options gives {name} twice. Keep one.")
        options[name] = value
    return options


def read_env_options(text: str | None) -> dict[str, Any]:
    """For text that is settled. What a user has typed goes through `GameParameters.read`."""
    return {name: read_value(typed) for name, typed in split_env_options(text).items()}


def write_env_options(options: dict[str, Any]) -> str | None:
    """One spelling, so that a resume compares meanings."""
    return ",".join(f"{name}={value!r}" for name, value in sorted(options.items())) or None


def tidy_env_options(text: str | None) -> str | None:
    """As `write_env_options`, but what may be a number or text stays as typed."""
    entries = (
        f"{name}={repr(value) if isinstance(value := read_value(typed), str) else typed}"
        for name, typed in sorted(split_env_options(text).items())
    )
    return ",".join(entries) or None


def read_value(text: str) -> Any:
    """A Python literal, or true or false, or else the text itself."""
    if "#" in re.sub(r"""'(\\.|[^'])*'|"(\\.|[^"])*\"""", "", text):  # Python would drop the rest
        return text
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError, TypeError):
        return text

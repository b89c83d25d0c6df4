"""The `train` command that repeats a figure's stored run."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from jaxmarl_port.core.config import Config
from jaxmarl_port.learners import config_class
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import describe
from jaxmarl_port.reproduce.plan import Run
from jaxmarl_port.storage.identity import SCHEDULE, Identity
from jaxmarl_port.storage.migrations import completed


def command_for(run: Run, identity: Identity) -> str | None:
    """None if no command does, as when the run went on with a longer schedule."""
    if identity.changes:
        return None
    kind, stored = config_class(run.method), identity.options
    options = run.options_under(stored["preset"])
    options |= {name: stored[name] for name in (run.budget[0], "seeds")}
    # A resume may have raised the budget, and a preset's values may have changed since.
    while lacking := _lacking(kind(**options), stored, options):
        if None in lacking.values():  # no flag takes a preset's value away
            return None
        options |= lacking
    return shlex.join(["jaxmarl-port", "train", run.method, *_as_flags(options)])


def _lacking(config: Config, stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The stored options that bear on the results, and that `config` has otherwise."""
    known, common = describe(type(config)), describe(Config)
    now = json.loads(json.dumps(config.as_json())) | {SCHEDULE: config.horizon}
    was = completed(type(config), stored)
    return {
        name: was[name]
        for name, value in now.items()
        if was[name] != value
        and (name, was[name]) not in given.items()
        and (name not in common or name == "final_episodes" or not known[name].may_change_on_resume)
    }


def _as_flags(options: dict[str, Any]) -> list[str]:
    flags = []
    for name, value in options.items():
        if isinstance(value, bool):
            flags.append(flag(name if value else f"no_{name}"))
        else:
            flags += [flag(name), str(value)]
    return flags

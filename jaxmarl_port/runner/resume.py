"""Decides whether a run may go into a folder, and with which options."""

import logging
import shlex
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.options import changed, describe, flag, relative_of
from jaxmarl_port.core.user_code import name_of
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.trust import code_named_in, record_code

logger = logging.getLogger(__name__)


def reconcile(config: Config, folder: RunFolder) -> Config:
    """`config`, with what it leaves open taken from the run that it resumes. Writes nothing."""
    if not folder.holds_run():
        return config
    if not config.resume:
        raise InputError(
            f"{folder.path} already holds a run. Add --resume to continue it, "
            "or choose another --out."
        )
    method, options = folder.read_config()
    if method != config.method:
        raise InputError(
            f"{folder.path} holds a {method} run, not a {config.method} run. Choose another --out."
        )
    _require_same_code(config, options, folder)
    try:
        stored = relative_of(config, config.gaps_in(options) | options)
        stored.as_json()  # which settles it
    except InputError as error:
        raise InputError(f"Cannot resume from {folder.config}. {error}") from None
    if stored.schedule_updates is None:  # imported weights, whose first budget is this one
        stored = changed(stored, schedule_updates=config.schedule_updates)
    # A requeued job repeats its command, which may have outlived a preset's values.
    readings = [_with_open_options(reading, stored) for reading in config.readings(options)]
    nearest = min(readings, key=lambda reading: len(_differences(reading, stored)))
    if differences := _differences(nearest, stored):
        raise _refusal(folder, differences)
    return nearest


def require_within_budget(config: Config, folder: RunFolder, updates_done: int) -> None:
    if updates_done > config.total_updates:
        raise InputError(
            f"{folder.path} has done {updates_done} updates, more than this budget's "
            f"{config.total_updates}. Raise the budget, or choose another --out."
        )


def how_to_resume(folder: RunFolder) -> str:
    out = shlex.quote(str(folder.path))
    return (
        f"To go on, run jaxmarl-port resume {out}, or repeat the command with --resume --out {out}"
    )


def _require_same_code(config: Config, options: dict[str, Any], folder: RunFolder) -> None:
    """On the raw text, as making the stored config could import a module."""
    ours, theirs = (code_named_in(each, type(config)) for each in (config.as_json(), options))
    ours_recorded, recorded = record_code(config), folder.read_code()
    if recorded is not None:
        # A script's class may have been imported under the script's name or another.
        for names, record in ((ours, ours_recorded), (theirs, recorded)):
            names["method"] = record.get("method", {"name": "the built-in"})["name"].split(":")[-1]
    if differences := [
        f"{flag(role)} is {ours.get(role, getattr(config, role, None))} but was {name}"
        for role, name in theirs.items()
        if ours.get(role) != name
    ]:
        raise _refusal(folder, differences)


def warn_of_changed_code(config: Config, folder: RunFolder) -> None:
    before = (folder.read_code() if folder.config.exists() else None) or {}
    for role, now in record_code(config).items():
        if before.get(role, now)["fingerprint"] != now["fingerprint"]:
            logger.warning(
                "%s has changed since this run began. It goes on with the new.", now["name"]
            )


def _with_open_options(config: Config, stored: Config) -> Config:
    """Defaults that follow the devices or the budget, and options that need no repeating."""
    return changed(
        config,
        seeds=config.seeds or stored.seeds,
        schedule_updates=config.schedule_updates or stored.schedule_updates,
        keep=config.keep or stored.keep,
        init_from=config.init_from.resolve() if config.init_from else stored.init_from,
        init_checkpoint=config.init_checkpoint or stored.init_checkpoint,
    )


def _differences(config: Config, stored: Config) -> list[str]:
    pairs: dict[str, Any] = {
        name: (getattr(config, name), getattr(stored, name))
        for name, spec in describe(type(config)).items()
        if not spec.may_change_on_resume
    }
    pairs = {name: [name_of(x) if callable(x) else x for x in pair] for name, pair in pairs.items()}
    return [
        # A large sweep is shown in part.
        f"{flag(name)} is {now} but was {'otherwise' if str(now) == str(was) else was}"
        for name, (now, was) in pairs.items()
        if now != was
    ]


def _refusal(folder: RunFolder, differences: list[str]) -> InputError:
    return InputError(
        f"Cannot resume {folder.path}: {'; '.join(differences)}. "
        "Give the run's own options, or choose another --out."
    )

"""Decides whether a run may go into a folder, with which options, and at what learning rate."""

import shlex
from dataclasses import replace
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, given_sweep, list_settings
from jaxmarl_port.core.methods import is_own
from jaxmarl_port.options.keep import Keep
from jaxmarl_port.options.options import as_json, changed, describe
from jaxmarl_port.options.sweep import Sweep
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import Identifier
from jaxmarl_port.storage.identity import FOLDERS, SCHEDULE, Change, Difference, Identity, NamedCode
from jaxmarl_port.storage.migrations import completed, restore
from jaxmarl_port.storage.trust import code_named_in, given_code, require_consent
from jaxmarl_port.tasks.env_options import read_env_options, read_value, split_env_options
from jaxmarl_port.tasks.options import GameOptions
from jaxmarl_port.user_code.names import name_of


def require_free_or_resumed(config: Config, folder: RunFolder) -> None:
    if folder.holds_run() and not config.resume:
        raise InputError(
            f"{folder.path} already holds a run. Add --resume to continue it, "
            "or choose another --out."
        )


def reconcile(config: Config, folder: RunFolder) -> Config:
    """The stored options are the base, and only those that were given are compared with them.

    So a requeued job's command outlives a change of its preset. It writes nothing.
    """
    require_free_or_resumed(config, folder)
    if not folder.holds_run():
        return config
    identity = folder.read_identity()
    if identity.method != config.method:
        raise InputError(
            f"{folder.path} holds a {identity.method} run, not a {config.method} run. "
            "Choose another --out."
        )
    code = _same_code(config, identity, folder)
    try:
        stored = restore(type(config), {**identity.options, **code}, sharing=config)
    except InputError as error:
        raise InputError(f"Cannot resume from {folder.config}. {error}") from None
    known = describe(type(config))
    given = {k: x for k, x in config.given_options.items() if not (x is None and known[k].auto)}
    free = {name: given.pop(name) for name in list(given) if known[name].may_change_on_resume}
    keep = Keep.read(config.keep or stored.keep)
    keep = keep._replace(best=keep.best or Keep.read(stored.keep).best)  # or the best would be lost
    free |= {"keep": str(keep) or None, "n_devices": config.n_devices}
    resumed = _with_schedule(changed(stored, **free), given.get(SCHEDULE), folder)
    if given.get("sweep"):
        given["sweep"] = given_sweep(config)
    return _agreeing(resumed, given, identity, folder)


def continued(now: Identity, config: Config, folder: RunFolder, updates_done: int) -> Identity:
    """`now`, with the history of the run in `folder`. Other code is refused unless accepted."""
    stored = folder.read_identity()
    now = replace(now, inputs={**stored.inputs, **now.inputs}, changes=stored.changes)
    differences = now.differences(stored)
    if (unlike := [each for each in differences if each.role]) and not config.accept_changes:
        raise InputError(
            f"Cannot resume {folder.path}: {'; '.join(map(str, unlike))} since the run began. "
            "Restore that, choose another --out, or add --accept-changes to go on with it as it is."
        )
    changes = [
        Change(updates_done, each.part, each.was, each.now)
        for each in differences
        if each.role or (each.part == SCHEDULE and each.was)
    ]
    return replace(now, changes=(*stored.changes, *changes))


def require_within_budget(config: Config, folder: RunFolder, updates_done: int) -> None:
    if updates_done > config.total_updates:
        raise InputError(
            f"{folder.path} has done {updates_done} updates, more than this budget's "
            f"{config.total_updates}. Raise the budget, or choose another --out."
        )


def describe_rate(config: Config, updates_done: int) -> str:
    """A sentence, or nothing if there is no more to train."""
    if updates_done >= config.total_updates:
        return ""
    ending = f"{'end' if updates_done < config.horizon else 'ended'} at update {config.horizon}"
    rates = [each.learning_rate(updates_done) for each in list_settings(config)]
    if not (known := sorted({rate for rate in rates if rate is not None})):
        return f"Schedules {ending}."
    shown = " to ".join(f"{rate:.3g}" for rate in dict.fromkeys((known[0], known[-1])))
    return f"It goes on at a learning rate of {shown}, and schedules {ending}."


def how_to_resume(folder: RunFolder) -> str:
    out = shlex.quote(str(folder.path))
    return (
        f"To go on, run jaxmarl-port resume {out}, or repeat the command with --resume --out {out}"
    )


def _same_code(config: Config, stored: Identity, folder: RunFolder) -> dict[str, Any]:
    """The user's objects, by role. Names are compared as text, as a config would import them."""
    given = given_code(config)
    ours = {role: as_json(code) for role, code in given.items()}
    theirs = code_named_in(stored.options, type(config))
    own = {"method": NamedCode(name_of(type(config)), "")} if is_own(type(config)) else {}
    was = replace(stored, options=completed(type(config), stored.options) | theirs)
    found = Identity(config.method, ours, own).differences(was)
    if differences := [each for each in found if not each.role]:
        raise _refusal(folder, differences)
    require_consent(theirs, "This run's", ours.values())
    return given


def _with_schedule(resumed: Config, asked: int | None, folder: RunFolder) -> Config:
    """Schedules keep their length, unless no learning rate would be left for the new budget."""
    total = resumed.total_updates
    if resumed.schedule_updates is None:  # imported weights, whose first budget is this one
        return changed(resumed, schedule_updates=asked)
    may_stall = asked == total > resumed.horizon and resumed.learning_rate(0) is None
    stalls = asked in (None, total) and resumed.stalls_before(total)
    if (stalls or may_stall) and folder.finished_at() != total:
        return changed(resumed, "the new budget", schedule_updates=total)
    return resumed


def _agreeing(stored: Config, given: dict[str, Any], was: Identity, folder: RunFolder) -> Config:
    """Refuses any of `given` that is not as `stored` has it. Only a folder may have moved."""
    replaced = given["sweep"].names if given.get("sweep") else ()
    unlike = {k: x for k, x in given.items() if k not in replaced and not _agrees(stored, k, x)}
    moved = {name: unlike[name] for name in unlike.keys() & FOLDERS}
    resumed = changed(stored, **moved) if moved else stored
    inputs = Identifier().weights_of(resumed) if moved else {}
    now = Identity(was.method, {name: as_json(x) for name, x in unlike.items()}, inputs=inputs)
    options = stored.as_json() | dict.fromkeys(stored.sweep.names if stored.sweep else (), "swept")
    if differences := now.differences(Identity(was.method, options, inputs=was.inputs)):
        raise _refusal(folder, differences)
    return resumed


def _agrees(stored: Config, name: str, given: Any) -> bool:
    """A preset may have added to the game's options, and to those that a sweep names."""
    if name == "env_options" and isinstance(stored, GameOptions):
        had, typed = read_env_options(stored.task.options), split_env_options(given)
        return all(key in had and had[key] in (x, read_value(x)) for key, x in typed.items())
    if name == "engine" and isinstance(stored, GameOptions):  # an older run names none
        return given == stored.task.engine
    settings = stored.sweep.settings if stored.sweep else [{}]
    if isinstance(given, Sweep):
        return given.rows == tuple(tuple(map(each.get, given.names)) for each in settings)
    given = given.resolve() if name == "init_from" else given
    return all(as_json(given) == as_json(x.get(name, getattr(stored, name))) for x in settings)


def _refusal(folder: RunFolder, differences: list[Difference]) -> InputError:
    return InputError(
        f"Cannot resume {folder.path}: {'; '.join(map(str, differences))}. "
        "Give the run's own options, or choose another --out."
    )

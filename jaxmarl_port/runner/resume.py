"""Decides whether a run may go into a folder, with which options, and at what learning rate."""

import shlex
from dataclasses import replace

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, list_settings
from jaxmarl_port.core.methods import is_own
from jaxmarl_port.options.keep import Keep
from jaxmarl_port.options.options import changed, relative_of, with_given
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import Identifier, deciding_options
from jaxmarl_port.storage.identity import SCHEDULE, Change, Difference, Identity, NamedCode
from jaxmarl_port.storage.trust import code_named_in
from jaxmarl_port.user_code.names import name_of


def reconcile(config: Config, folder: RunFolder) -> Config:
    """`config`, with what it leaves open taken from the run that it resumes. Writes nothing."""
    if not folder.holds_run():
        return config
    if not config.resume:
        raise InputError(
            f"{folder.path} already holds a run. Add --resume to continue it, "
            "or choose another --out."
        )
    identity = folder.read_identity()
    if identity.method != config.method:
        raise InputError(
            f"{folder.path} holds a {identity.method} run, not a {config.method} run. "
            "Choose another --out."
        )
    _require_same_names(config, identity, folder)
    try:
        stored = relative_of(config, config.gaps_in(identity.options) | dict(identity.options))
        stored.as_json()  # which settles it
    except InputError as error:
        raise InputError(f"Cannot resume from {folder.config}. {error}") from None
    if stored.schedule_updates is None:  # imported weights, whose first budget is this one
        stored = changed(stored, schedule_updates=config.schedule_updates)

    asked, total = config.schedule_updates, config.total_updates
    may_stall = asked == total > stored.horizon and stored.learning_rate(0) is None
    stalls = asked in (None, total) and stored.stalls_before(total)
    if (stalls or may_stall) and folder.finished_at() != total:
        stored, asked = changed(stored, schedule_updates=total), total
    # A preset may follow the schedule that the run began with.
    first = next(
        (x.was for x in identity.changes if x.part == SCHEDULE), identity.parts.get(SCHEDULE)
    )
    # A requeued job repeats its command, which may have outlived a preset's values.
    readings = [
        _with_open_options(reading, stored, asked)
        for reading in with_given(config, schedule_updates=first).readings(identity.options)
    ]
    nearest = min(readings, key=lambda reading: len(_differences(reading, stored, identity)))
    if differences := _differences(nearest, stored, identity):
        raise _refusal(folder, differences)
    return nearest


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


def _require_same_names(config: Config, stored: Identity, folder: RunFolder) -> None:
    """On the raw text, as making the stored config could import a module."""
    theirs = code_named_in(stored.options, type(config))
    ours = code_named_in(config.as_json(), type(config))
    names = {role: ours.get(role, getattr(config, role)) for role in theirs}
    own = {"method": NamedCode(name_of(type(config)), "")} if is_own(type(config)) else {}
    found = Identity(config.method, names, own).differences(replace(stored, options=theirs))
    if differences := [each for each in found if not each.role]:
        raise _refusal(folder, differences)


def _with_open_options(config: Config, stored: Config, schedule: int | None) -> Config:
    """Defaults that follow the devices or the budget, and options that need no repeating."""
    keep = Keep.read(config.keep or stored.keep)
    keep = keep._replace(best=keep.best or Keep.read(stored.keep).best)  # or the best would be lost
    return changed(
        config,
        seeds=config.seeds or stored.seeds,
        schedule_updates=schedule or stored.schedule_updates,
        keep=str(keep) or None,
        init_from=config.init_from.resolve() if config.init_from else stored.init_from,
        init_checkpoint=config.init_checkpoint or stored.init_checkpoint,
    )


def _differences(config: Config, stored: Config, recorded: Identity) -> list[Difference]:
    now, was = (Identity(each.method, deciding_options(each)) for each in (config, stored))
    if {each.part for each in now.differences(was)} & {"init_from", "opponent"}:  # or they moved
        now = replace(now, inputs=Identifier().weights_of(config))
    return now.differences(replace(was, inputs=recorded.inputs))


def _refusal(folder: RunFolder, differences: list[Difference]) -> InputError:
    return InputError(
        f"Cannot resume {folder.path}: {'; '.join(map(str, differences))}. "
        "Give the run's own options, or choose another --out."
    )

"""What a report calls each run's game and method, where no study has said."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from jaxmarl_port.report.finding import FoundRun
from jaxmarl_port.storage.identity import NARROW, SCHEDULE, TASK_INPUTS, TASK_OPTIONS

_SHOWN_FIRST = ("preset", "algo", "method_class")
_SHOWN_LAST = (SCHEDULE, "changes")  # as they mostly follow from others

Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def variant_of(run: FoundRun) -> str:
    """The options that make its game another."""
    task = run.identity.of_task
    given = {name: task.get(name) for name in TASK_OPTIONS}
    parts = (
        f"{x}" if k == "env_options" else f"{k}={x}" for k, x in given.items() if x is not None
    )
    return ",".join(parts)


def name_games(runs: Sequence[FoundRun]) -> list[str]:
    listed = {(run.env, variant_of(run)): run.listed.game for run in runs if run.listed}
    variants = Counter(env for env, _ in {(run.env, variant_of(run)) for run in runs})

    def name(run: FoundRun) -> str:
        variant = variant_of(run)
        own = f"{run.env} ({variant})" if variant and variants[run.env] > 1 else run.env
        return run.listed.game if run.listed else listed.get((run.env, variant), own)

    # A game of one name is another after its code, its version or its opponent has changed.
    names = [name(run) for run in runs]
    for group in grouped(range(len(runs)), names.__getitem__).values():
        tasks = [runs[index].identity.of_task for index in group]
        inputs = [{k: x for k, x in task.items() if k in TASK_INPUTS} for task in tasks]
        differing = _differing(inputs)
        for index, own in zip(group, inputs, strict=True):
            if shown := [_shown(part, own[part]) for part in differing if part in own]:
                names[index] += f" ({' '.join(shown)})"
    return names


def name_methods(runs: Sequence[FoundRun], games: Sequence[str]) -> list[str]:
    """Runs share a label and a game only if they differ in their seeds alone."""
    loose = [index for index, run in enumerate(runs) if not run.listed]
    labels = [run.listed.label if run.listed else run.method for run in runs]
    above = [_folder_above_game(runs[index]) for index in loose]
    if all(above) and len({path.name for path in above if path}) > 1:  # laid out as a study is
        for index, path in zip(loose, above, strict=True):
            labels[index] = path.name  # type: ignore[union-attr]
    else:
        differing: dict[str, dict[str, None]] = defaultdict(dict)
        for (method, _), group in grouped(loose, lambda i: (labels[i], games[i])).items():
            differing[method] |= dict.fromkeys(_differing([_own_parts(runs[i]) for i in group]))
        for index in loose:
            own = _own_parts(runs[index])
            values = (_shown(name, own[name]) for name in differing[labels[index]] if name in own)
            labels[index] = " ".join([labels[index], *values])
    for group in grouped(range(len(runs)), labels.__getitem__).values():  # on different games
        for part in _edited_code([runs[index] for index in group]):
            for index in (i for i in group if part in runs[i].identity.parts):
                labels[index] += f" {_shown(part, runs[index].identity.parts[part])}"
    for group in grouped(range(len(runs)), lambda i: (labels[i], games[i])).values():
        if _clash([runs[index] for index in group]):
            for index in group:
                labels[index] += f" ({_place_of(runs[index])})"
    return labels


def _own_parts(run: FoundRun) -> dict[str, Any]:
    swept = run.sweep.names if run.sweep else ()
    return {k: x for k, x in run.identity.of_method.items() if k not in swept}


def _differing(runs: Sequence[Mapping[str, Any]]) -> list[str]:
    """Few parts that tell these runs apart. That an older run lacks one tells nothing."""
    # A narrow fingerprint is needed only beside a run that has no other.
    needed = (
        x
        for parts in runs
        for x in parts
        if not x.endswith(NARROW) or x.removesuffix(NARROW) not in parts
    )
    names = dict.fromkeys(needed)
    chosen: list[str] = []
    values = [""] * len(runs)
    for name in sorted(names, key=lambda name: (name not in _SHOWN_FIRST, name in _SHOWN_LAST)):
        known = {(x, repr(own[name])) for x, own in zip(values, runs, strict=True) if name in own}
        if len(known) > len({so_far for so_far, _ in known}):
            chosen.append(name)
            values = [f"{x} {own.get(name)!r}" for x, own in zip(values, runs, strict=True)]
    return chosen


def _edited_code(runs: Sequence[FoundRun]) -> list[str]:
    """The parts in which code of one name differs. Options may suit each game, but code not."""
    versions = defaultdict(set)
    for run in runs:
        for role, code in (run.identity.code or {}).items():
            if (part := f"{role}_code") in run.identity.of_method:
                versions[part, code.name].add(code.fingerprint)
    return list(dict.fromkeys(part for (part, _), each in versions.items() if len(each) > 1))


def _clash(runs: Sequence[FoundRun]) -> bool:
    """Whether they cannot be pooled, as after a change of code with the same seeds."""
    trials = [trial for run in runs for trial in product(run.settings, run.identity.seeds)]
    kinds = {(run.method, variant_of(run)) for run in runs}
    differing = _differing([_own_parts(run) for run in runs])
    return len(set(trials)) < len(trials) or len(kinds) > 1 or bool(differing)


def _folder_above_game(run: FoundRun) -> Path | None:
    parts, own = tuple(run.env.split("/")), run.path.absolute().parts
    return Path(*own[: -len(parts)]) if own[-len(parts) :] == parts else None


def _place_of(run: FoundRun) -> Path:
    """The same for all games, where the folders allow it."""
    place = run.study or _folder_above_game(run) or run.path
    return place.relative_to(Path.cwd()) if place.is_relative_to(Path.cwd()) else place


def _shown(name: str, value: Any) -> str:
    return f"{name}={value:.12g}" if isinstance(value, float) else f"{name}={value}"

"""What a run is, and so whether two things are the same run, the same method or the same task.

Two identities are compared in the parts that both have. So a stored run is never called changed
for lack of a part that its release did not record.
"""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from jaxmarl_port.options.keep import Choice
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.players import PAST, as_pool, listed
from jaxmarl_port.options.sweep import Sweep
from jaxmarl_port.storage.migrations import with_todays_names
from jaxmarl_port.user_code.fingerprint import is_narrow

# The roles in which a run can name code.
ROLES = {"env": "game", "method": "method", "network": "network", "extra_loss": "extra loss"}
GAME_VERSION, INIT_WEIGHTS = "game_version", "init_weights"
POOL_WEIGHTS = {"opponent": "opponent_weights", "partner": "partner_weights"}  # by their option
FIRST_VERSION = "1"  # of a game that does not say
SCHEDULE = "schedule_updates"
NARROW = "_1"  # ends the part with the fingerprint of earlier releases

# A folder may move. Where its weights are known, they stand for it.
FOLDERS = {"init_from": INIT_WEIGHTS, **POOL_WEIGHTS}
_WEIGHTS = {INIT_WEIGHTS: "that it starts from"}
_WEIGHTS |= {part: f"of its {role}" for role, part in POOL_WEIGHTS.items()}
_GAME_OPTIONS = ("env_options", "n_agents", "max_steps")
OF_THE_GAME = ("env", *_GAME_OPTIONS, "env_code", GAME_VERSION)
TASK_OPTIONS = (*_GAME_OPTIONS, "sides", *POOL_WEIGHTS, "pool_checkpoint", "side")
TASK_INPUTS = ("env_code", GAME_VERSION, *POOL_WEIGHTS.values())
_OF_THE_TASK = ("env", *TASK_OPTIONS, *TASK_INPUTS)
# These leave a method what it is.
_INCIDENTAL = {"seed", "seeds", "sweep", "out", "resume", "n_devices", "checkpoint_seconds"}
_INCIDENTAL |= {"tensorboard", "keep", "final_episodes", "engine"}
_INCIDENTAL |= {"workers", "deadline", "render", "actors"}


class NamedCode(NamedTuple):
    name: str
    fingerprint: str
    narrow: str | None = None  # to compare with an earlier release's run

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        narrow = stored.get("narrow")
        return cls(str(stored["name"]), str(stored["fingerprint"]), narrow and str(narrow))


class Difference(NamedTuple):
    part: str
    now: Any
    was: Any
    subject: str | None = None  # of a part that is no option

    @property
    def role(self) -> str | None:
        """Whose name accepts it, if a name can."""
        if self.part in (GAME_VERSION, *POOL_WEIGHTS.values()):
            return "env"
        return self.part.partition("_code")[0] if self.subject and "_code" in self.part else None

    def __str__(self) -> str:
        if self.subject:
            return f"{self.subject} {'have' if self.part in _WEIGHTS else 'has'} changed"
        now, was = self.now, self.was
        if self.part == "sweep":  # a large one is shown in part
            with contextlib.suppress(TypeError, ValueError):
                now, was = (rows and str(Sweep.read(rows)) for rows in (now, was))
        name = "the method" if self.part in ("method", "method_class") else flag(self.part)
        return f"{name} is {now} but was {'otherwise' if now == was else was}"


class Change(NamedTuple):
    """A difference with which a run went on."""

    update: int  # the last one before it
    part: str
    was: Any
    now: Any

    @property
    def alters_scores(self) -> bool:
        return self.part != SCHEDULE

    def __str__(self) -> str:
        return f"{self.part} changed from {self.was} to {self.now} after update {self.update}"


@dataclass(frozen=True)
class Identity:
    method: str
    options: Mapping[str, Any]  # as JSON has them
    code: Mapping[str, NamedCode] | None = None  # the user's own, by role
    inputs: Mapping[str, str | None] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()

    @classmethod
    def read(cls, method: str, options: Mapping[str, Any], record: Mapping[str, Any]) -> Self:
        """From `record` as it was stored. A damaged one raises what Python does."""
        code = record.get("code")
        code = None if code is None else {role: NamedCode.read(x) for role, x in code.items()}
        changes = [Change(**each) for each in record.get("changes", ())]
        changes = [each._replace(update=int(each.update), part=str(each.part)) for each in changes]
        options = with_todays_names(options)
        return cls(method, options, code, dict(record.get("inputs", {})), tuple(changes))

    def record(self) -> dict[str, Any]:
        """What config.json has besides the method and the options."""
        code = {role: each._asdict() for role, each in (self.code or {}).items()}
        changes = [change._asdict() for change in self.changes]
        return {"code": code, "inputs": dict(self.inputs), "changes": changes}

    @property
    def is_whole(self) -> bool:
        """Whether its release recorded every part."""
        return GAME_VERSION in self.inputs

    @property
    def seeds(self) -> range:
        first, count = self.options.get("seed", 0), self.options.get("seeds") or 1
        return range(first, first + count) if type(first) is type(count) is int else range(0)

    @cached_property
    def parts(self) -> dict[str, Any]:
        inputs = {part: _as_compared(part, value) for part, value in self.inputs.items()}
        parts = {"method": self.method, **self.options, **inputs}
        if set(str(parts.get("sides"))) <= set("0,"):  # a team need not say that it is one
            parts["sides"] = None
        if self.code is not None:
            # A script's class may have been imported under the script's name or another.
            own = self.code.get("method")
            parts["method_class"] = own.name.rpartition(":")[2] if own else "the built-in"
        for role, each in (self.code or {}).items():
            if is_narrow(each.fingerprint) or each.narrow:
                parts[f"{role}_code{NARROW}"] = each.narrow or each.fingerprint
            if not is_narrow(each.fingerprint):
                parts[f"{role}_code"] = each.fingerprint
        return parts

    @property
    def of_task(self) -> dict[str, Any]:
        """The parts in which two runs agree if their scores can be compared."""
        parts = {name: self.parts[name] for name in _OF_THE_TASK if name in self.parts}
        for role in parts.keys() & POOL_WEIGHTS:  # no evaluation meets a run's past
            parts[role] = as_pool([name for name in listed(parts[role]) if name != PAST])
        if parts.get("pool_checkpoint") == "last":
            parts["pool_checkpoint"] = None
        return parts

    @property
    def of_method(self) -> dict[str, Any]:
        """The parts in which two runs agree if their seeds can be pooled."""
        apart = {*_INCIDENTAL, *_OF_THE_TASK}
        parts = {name: value for name, value in self.parts.items() if name not in apart}
        history = "; ".join(map(str, self.changes)) or None
        past = [role for role in POOL_WEIGHTS if PAST in listed(self.parts.get(role))]
        return parts | {"past": ",".join(past) or None, "changes": history}

    def differences(self, was: "Identity", ignored: Collection[str] = ()) -> list[Difference]:
        ours, theirs = self.parts, was.parts
        moved = {x for x, weights in FOLDERS.items() if ours.get(weights) and theirs.get(weights)}
        superseded = moved | {f"{part}{NARROW}" for part in ours.keys() & theirs.keys()}
        return [
            Difference(part, now, theirs[part], self._subject_of(part))
            for part, now in ours.items()
            if part in theirs and now != theirs[part]
            if part not in ignored and part not in superseded
        ]

    def _subject_of(self, part: str) -> str | None:
        role = part.partition("_code")[0]
        if role in (self.code or {}) and part != role and self.code:
            return f"the {ROLES.get(role, role)} {self.code[role].name}"
        if part in _WEIGHTS:
            return f"the weights {_WEIGHTS[part]}"
        return "the game's version" if part == GAME_VERSION else None

    def foreign_parts(self, checkpoint: "Identity") -> list[Difference]:
        """How a checkpoint's differs from every one that this run has had."""
        earlier = [(each.part, _as_compared(each.part, each.was)) for each in self.changes]
        # Code may have been given another name in config.json. Its fingerprint still counts.
        renamed = {role for role in checkpoint.code or () if role != "method"}
        found = checkpoint.differences(self, ignored=renamed)
        return [each for each in found if (each.part, each.now) not in earlier]

    def at(self, update: Choice) -> Self:
        """With the code and the inputs that gave those weights."""
        if not isinstance(update, int):  # the best and the last are of the latest code
            return self
        code, inputs = dict(self.code or {}), dict(self.inputs)
        for change in (each for each in reversed(self.changes) if each.update >= update):
            if (role := change.part.partition("_code")[0]) in code:
                code[role] = NamedCode(code[role].name, str(change.was))
            elif change.part in inputs:
                inputs[change.part] = change.was
        return replace(self, code=self.code and code, inputs=inputs)


def _as_compared(part: str, value: Any) -> Any:
    return FIRST_VERSION if part == GAME_VERSION and value is None else value

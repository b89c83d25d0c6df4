"""One learner for all the settings of a sweep: the swept options become traced arguments."""

import contextlib
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NoReturn

import jax
from jax import Array

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, list_seeds
from jaxmarl_port.core.learner import Evaluation, HostLearner, Learner, Metrics, Split
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import unchecked

Settings = dict[str, Any]  # the swept options, each [trials] outside the programs and [] inside


class SweptLearner:
    """As `Learner`, but each function also takes the options `names`, as scalars."""

    def __init__(self, config: Config, split: Split, names: Iterable[str]) -> None:
        self._class, self._split = type(config), split
        self._shared = _attributes_apart_from(names, config)

    def init(self, key: Array, /, **setting: Array) -> Any:
        return self._learner(setting).init(key)

    def update(self, state: Any, /, **setting: Array) -> tuple[Any, Metrics]:
        return self._learner(setting).update(state)

    def learn(self, state: Any, rollout: Any, /, **setting: Array) -> tuple[Any, Metrics]:
        return self._learner(setting).learn(state, rollout)

    def prepare(self, params: Any, /, **setting: Array) -> Any:
        prepare = Evaluation.of(self._learner(setting)).prepare
        return prepare(params) if prepare else params

    def evaluate(self, prepared: Any, key: Array, episodes: Array, /, **setting: Array) -> Metrics:
        return Evaluation.of(self._learner(setting)).evaluate(prepared, key, episodes)

    def _learner(self, setting: dict[str, Array]) -> Any:
        return unchecked(self._class, self._shared | setting).make_learner(self._split)


def sweeping(learner: Learner | HostLearner, config: Config, split: Split) -> Any:
    """What trains `config`: its `learner`, unless it has a sweep."""
    return learner if config.sweep is None else SweptLearner(config, split, config.sweep.names)


def evaluation_of(learner: Learner | HostLearner, config: Config, split: Split) -> Evaluation:
    """The `learner`'s. In a sweep, its traced functions also take the swept options."""
    evaluation = Evaluation.of(learner)
    if config.sweep is None:
        return evaluation
    swept = SweptLearner(config, split, config.sweep.names)
    prepare = swept.prepare if evaluation.prepare else None
    return evaluation._replace(evaluate=swept.evaluate, prepare=prepare)


def settings_of(config: Config) -> Settings:
    """Each swept option's value in each trial, [trials]."""
    return config.sweep.columns(len(list_seeds(config))) if config.sweep else {}


def require_traceable(config: Config, use: Callable[[SweptLearner, Settings], Any]) -> None:
    """Refuses a sweep over an option with which `use` cannot be traced."""
    if config.sweep is None:
        return
    columns = config.sweep.columns(n_seeds=1)

    def trace(*names: str) -> None:
        swept = SweptLearner(config, Split(), names)
        jax.eval_shape(partial(use, swept), {name: columns[name][0] for name in names})

    try:
        trace(*columns)
    except Exception:
        trace()  # a fault that is not the sweep's shows as itself
        for name in columns:
            try:
                trace(name)
            except Exception as error:
                raise InputError(
                    f"{flag(name)} cannot be swept, as it changes a shape or a branch of the "
                    "compiled program. Train a run for each value."
                ) from error
        raise


class _ReadsSweptOptionError(Exception):
    pass


def _attributes_apart_from(names: Iterable[str], config: Config) -> dict[str, Any]:
    """`config`'s options, and those of its cached properties that read none of `names`.

    So a game is built and checked outside the trace, and nothing holds one setting's value for all.
    """

    def refuse(_: Any) -> NoReturn:
        raise _ReadsSweptOptionError

    cls = type(config)
    held = vars(config).keys() - {"resolved"}
    cached = [key for key in held if isinstance(getattr(cls, key, None), cached_property)]
    guarded = type(cls.__name__, (cls,), dict.fromkeys(names, property(refuse)))
    probe: Config = unchecked(
        guarded, {key: x for key, x in vars(config).items() if key not in cached}
    )
    for key in cached:
        with contextlib.suppress(_ReadsSweptOptionError):
            getattr(probe, key)
    return vars(probe)

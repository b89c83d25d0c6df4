"""Runs whose final score is on fixed data. Their best weights must be chosen on other data."""

from abc import abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

from jaxmarl_port.core.config import Config
from jaxmarl_port.options.options import changed
from jaxmarl_port.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class MayHoldOut(Config):
    is_choosing: ClassVar[bool] = False  # true of the copy that `for_choosing` gives

    @property
    @abstractmethod
    def holds_out(self) -> bool:
        """Whether evaluations with other keys still meet the same images, deals or the like."""

    def for_choosing(self) -> Self:
        """A copy whose learner evaluates on none of them."""
        copy = changed(self)
        vars(copy)["is_choosing"] = True
        return copy

    def built_task(self, task: Task) -> Task:
        if self.is_choosing:
            task = _OnTrainingData(*(getattr(task, field.name) for field in fields(task)))
        return self.built(task)


class _OnTrainingData(Task):
    """Setting training data aside instead would make --keep change what a run learns."""

    @cached_property
    def eval_env(self) -> Any:
        return self._make().env
